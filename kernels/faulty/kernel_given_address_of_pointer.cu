// fault: A kernel is given the address of the pointer variable.
// expect: warning[extra-ampersand]
// unless: pageable-access
// then: error[kernel-fault]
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
    fill<<<N / 256, 256>>>(d_values, N, 7);
#else
    fill<<<N / 256, 256>>>((int *)&d_values, N, 7); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
