// clean: A batch copy that reads its source during the call leaves the source free for reuse at once.
#include "streams.h"

int main() {
#if CUDART_VERSION >= 13000
    PinnedInts source(1);
    DeviceInts values;
    Stream stream;
    cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderDuringApiCall};
    void *to = values;
    const void *from = source;
    size_t first = 0;
    CHECK(cudaMemcpyBatchAsync(&to, &from, &BYTES, 1, &attributes, &first, 1, stream));
    std::fill_n(source.handle, N, 2);
    REQUIRE(ends_as(values, 1));
#else
    CHECK(cudaFree(NULL));
#endif
    puts("result ok");
}
