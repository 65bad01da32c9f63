// clean: Attaching, advising, prefetching and asking about managed blocks, each with the block's own size.
#include "check.h"

__global__ void set(int *values) { values[threadIdx.x] = 7; }

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    for (size_t bytes : {400, 4096, 2 << 20}) {
        int *values, read_mostly = 0;
        CHECK(cudaMallocManaged(&values, bytes, cudaMemAttachHost));
        CHECK(cudaStreamAttachMemAsync(stream, values, bytes, cudaMemAttachSingle));
#if CUDART_VERSION >= 13000
        cudaMemLocation device = {cudaMemLocationTypeDevice};
        CHECK(cudaMemPrefetchAsync(values, bytes, device, 0, stream));
#else
        int device = 0;
        CHECK(cudaMemPrefetchAsync(values, bytes, device, stream));
#endif
        CHECK(cudaMemAdvise(values, bytes, cudaMemAdviseSetReadMostly, device));
        CHECK(cudaMemRangeGetAttribute(&read_mostly, sizeof read_mostly, cudaMemRangeAttributeReadMostly,
                                       values, bytes));
        set<<<1, 100, 0, stream>>>(values);
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(read_mostly && values[99] == 7);
        CHECK(cudaFree(values));
    }
    print_result(true);
}
