// fault: A kernel writes 24 elements past a stream-ordered block.
// expect: error[out-of-bounds]
// options: instrument=off
// inside: error[out-of-bounds]
#include "check.h"

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    int *d_values;
    cudaMallocAsync(&d_values, 1000 * sizeof(int), stream);
#ifdef FIXED
    fill<<<4, 256, 0, stream>>>(d_values, 1000, 7);
#else
    fill<<<4, 256, 0, stream>>>(d_values, 1024, 7); // BUG
#endif
    print_result(all_equal(d_values, 1000, 7));
    cudaFreeAsync(d_values, stream);
    cudaStreamSynchronize(stream);
    return 0;
}
