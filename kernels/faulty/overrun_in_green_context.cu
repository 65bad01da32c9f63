// fault: A kernel in the stream of a green context overruns a block by one element.
// expect: error[out-of-bounds]
// options: instrument=off
// inside: error[out-of-bounds]
// flags: -lcuda
#include "check.h"

#include <cuda.h>

cudaStream_t green_stream(CUgreenCtx *green) {
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUstream stream;
    unsigned groups = 1;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &all, NULL, 0, 16));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(&stream, *green, CU_STREAM_NON_BLOCKING, 0));
    return stream;
}

__global__ void set(int *paged, int *padded, int n) {
    if (threadIdx.x < 100) paged[threadIdx.x] = 1;
    if (threadIdx.x < n) padded[threadIdx.x] = 1;
}

int main() {
    int *paged, *padded;
    CUgreenCtx green;
    CHECK(cudaMalloc(&paged, 100 * sizeof(int)));
    cudaStream_t stream = green_stream(&green);
    CHECK(cudaMallocAsync(&padded, 100 * sizeof(int), stream));
#ifdef FIXED
    set<<<1, 128, 0, stream>>>(paged, padded, 100);
#else
    set<<<1, 128, 0, stream>>>(paged, padded, 101); // BUG
#endif
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaStreamDestroy(stream));
    CHECK(cuGreenCtxDestroy(green));
    print_result(all_equal(paged, 100, 1) && all_equal(padded, 100, 1));
}
