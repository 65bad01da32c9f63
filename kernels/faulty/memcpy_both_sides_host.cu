// fault: The destination of an upload is a second host array.
// expect: error[wrong-memory-space]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    cudaMemcpy(d_values, values.data(), BYTES, cudaMemcpyHostToDevice);
#else
    std::vector<int> results(N);                                              // on the host
    cudaMemcpy(results.data(), values.data(), BYTES, cudaMemcpyHostToDevice); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
