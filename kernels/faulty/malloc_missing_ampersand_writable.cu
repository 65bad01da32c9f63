// fault: The pointer holds a malloc'd address, so cudaMalloc without the & succeeds and the later copy goes
//   wrong.
// expect: error[bad-out-pointer]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values = (int *)malloc(BYTES);
#ifdef FIXED
    free(d_values);
    cudaMalloc((void **)&d_values, BYTES);
#else
    cudaMalloc((void **)d_values, BYTES); // BUG
#endif
    cudaMemcpy(d_values, values.data(), BYTES, cudaMemcpyHostToDevice);
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
