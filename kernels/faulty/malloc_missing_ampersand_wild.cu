// fault: cudaMalloc is given the value of a pointer that points nowhere instead of its address.
// expect: error[bad-out-pointer]
// status: 66 signal
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    int *d_values = (int *)0xdead0000;
#ifdef FIXED
    cudaMalloc((void **)&d_values, BYTES);
#else
    cudaMalloc((void **)d_values, BYTES); // BUG
#endif
    fill<<<N / 256, 256>>>(d_values, N, 7);
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
