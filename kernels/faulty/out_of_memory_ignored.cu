// fault: An allocation of a petabyte fails, and the program goes on to use the pointer.
// expect: error[failed-call]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    int *d_values = NULL;
#ifdef FIXED
    cudaMalloc(&d_values, BYTES);
#else
    cudaMalloc(&d_values, (size_t)1 << 50); // BUG
#endif
    fill<<<N / 256, 256>>>(d_values, N, 7);
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
