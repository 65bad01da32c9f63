// fault: A shared array is indexed with a stride that leaves shared memory.
// expect: error[shared-memory]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void through_shared(int *values, int stride) {
    __shared__ int tile[N];
    tile[threadIdx.x * stride] = 7; // BUG-DEVICE
    __syncthreads();
    values[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    through_shared<<<1, N>>>(d_values, 1);
#else
    through_shared<<<1, N>>>(d_values, N); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
