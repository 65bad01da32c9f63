// fault: The grid's y dimension is over its limit.
// expect: error[bad-launch]
// says: 65535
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
    fill<<<dim3(N / 256, 65535), 256>>>(d_values, N, 7);
#else
    fill<<<dim3(N / 256, 65536), 256>>>(d_values, N, 7); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
