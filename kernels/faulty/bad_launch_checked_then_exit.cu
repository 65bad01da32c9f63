// fault: The block is too large, and the program notices and gives up.
// expect: error[bad-launch]
// status: 1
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
    fill<<<1, N>>>(d_values, N, 7);
#else
    fill<<<1, 2 * N>>>(d_values, N, 7); // BUG
#endif
    CHECK(cudaGetLastError());
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
