// fault: A kernel writes 24 elements past a managed block.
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
    cudaMallocManaged(&values, 1000 * sizeof(int));
#ifdef FIXED
    fill<<<4, 256>>>(values, 1000, 7);
#else
    fill<<<4, 256>>>(values, 1024, 7); // BUG
#endif
    print_result(all_equal(values, 1000, 7));
    cudaFree(values);
    return 0;
}
