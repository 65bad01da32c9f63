// fault: A kernel that keeps 128 values in registers is launched with 1024 threads a block.
// expect: error[bad-launch]
// says: registers
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

__global__ void rotate(volatile int *values) {
    int held[128];
#pragma unroll
    for (int i = 0; i < 128; i++) held[i] = values[(threadIdx.x + i) % N];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 128; i++) values[(threadIdx.x + i + 1) % N] = held[i];
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    fill<<<N / 256, 256>>>(d_values, N, 7);
#ifdef FIXED
    rotate<<<1, 256>>>(d_values);
    CHECK(cudaGetLastError());
#else
    rotate<<<1, 1024>>>(d_values); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
