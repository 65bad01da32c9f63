// fault: A kernel writes 24 elements past a pinned block.
// expect: error[out-of-bounds]
// options: instrument=off
// inside: error[out-of-bounds]
#include "check.h"

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    int *values;
    cudaMallocHost(&values, 1000 * sizeof(int));
#ifdef FIXED
    fill<<<4, 256>>>(values, 1000, 7);
#else
    fill<<<4, 256>>>(values, 1024, 7); // BUG
#endif
    cudaDeviceSynchronize();
    print_result(values[999] == 7);
    cudaFreeHost(values);
    return 0;
}
