// One kernel that needs each of the rewriter's checks, and nothing that sm_75 lacks.
#include <stdlib.h>

__device__ int calls;

__global__ void everything(float *sums, const float *const *rows, int width) {
    __shared__ float tile[64];
    float local[8] = {};
    int *scratch = (int *)malloc(sizeof(int) * width);
    local[width % 8] = rows[blockIdx.x][blockIdx.y * width + threadIdx.x];
    scratch[threadIdx.x] = atomicAdd(&calls, 1);
    tile[threadIdx.x] = local[threadIdx.x % 8] / scratch[width - 1];
    __syncthreads();
    float sum = __shfl_down_sync(0xffffffff, tile[63 - threadIdx.x], 1);
    __syncwarp();
    sums[blockIdx.x * width + threadIdx.x] += sum;
    free(scratch);
}
