// fault: The buffer is sized in elements, so the kernel writes far past its end.
// expect: error[kernel-fault]
// options: instrument=off
// inside: error[out-of-bounds]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value; // BUG-DEVICE
}

int main() {
    int *d_values;
#ifdef FIXED
    cudaMalloc(&d_values, BYTES);
#else
    cudaMalloc(&d_values, N); // BUG
#endif
    fill<<<N / 256, 256>>>(d_values, N, 7);
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
