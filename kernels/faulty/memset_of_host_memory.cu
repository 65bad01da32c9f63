// fault: cudaMemset is given the host array instead of the device one.
// expect: error[wrong-memory-space]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    cudaMemcpy(d_values, values.data(), BYTES, cudaMemcpyHostToDevice);
#ifdef FIXED
    cudaMemset(d_values, 0, BYTES);
#else
    cudaMemset(values.data(), 0, BYTES); // BUG
#endif
    print_result(all_equal(d_values, N, 0));
    cudaFree(d_values);
    return 0;
}
