// fault: A kernel is launched before its buffer is allocated.
// expect: error[kernel-fault]
// says: NULL
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value; // BUG-DEVICE
}

int main() {
    int *d_values = NULL;
#ifdef FIXED
    cudaMalloc(&d_values, BYTES);
#endif
    fill<<<N / 256, 256>>>(d_values, N, 7); // BUG
#ifndef FIXED
    cudaMalloc(&d_values, BYTES); // too late
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
