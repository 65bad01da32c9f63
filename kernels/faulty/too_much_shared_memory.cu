// fault: A launch asks for 64 KiB of shared memory without opting in to more than 48.
// expect: error[bad-launch]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
#endif
    fill<<<N / 256, 256, 64 << 10>>>(d_values, N, 7); // BUG
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
