// fault: A download is larger than its pinned destination.
// expect: error[bad-size]
// status: 66 signal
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
    fill<<<N / 256, 256>>>(d_values, N, 7);
    int *pinned;
#ifdef FIXED
    cudaMallocHost(&pinned, BYTES);
#else
    cudaMallocHost(&pinned, BYTES / 2); // BUG
#endif
    cudaMemcpy(pinned, d_values, BYTES, cudaMemcpyDeviceToHost); // BUG
    print_result(pinned[0] == 7);
    cudaFreeHost(pinned);
    cudaFree(d_values);
    return 0;
}
