// fault: The result is downloaded after cudaDeviceReset released its buffer.
// expect: error[use-after-free]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    std::vector<int> values(N);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    fill<<<N / 256, 256>>>(d_values, N, 7);
#ifndef FIXED
    cudaDeviceReset(); // BUG
#endif
    cudaMemcpy(values.data(), d_values, BYTES, cudaMemcpyDeviceToHost); // BUG
#ifdef FIXED
    cudaDeviceReset();
#endif
    print_result(values == std::vector<int>(N, 7));
    return 0;
}
