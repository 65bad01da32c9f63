// fault: The block count and the block size have changed places.
// expect: error[bad-launch]
// says: 1024
#include "check.h"

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    const int n = 1 << 20;
    int *d_values;
    cudaMalloc(&d_values, n * sizeof(int));
#ifdef FIXED
    fill<<<n / 256, 256>>>(d_values, n, 7);
#else
    fill<<<256, n / 256>>>(d_values, n, 7); // BUG
#endif
    print_result(all_equal(d_values, n, 7));
    cudaFree(d_values);
    return 0;
}
