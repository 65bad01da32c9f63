// clean: A host function reads the destination of the download before it in its stream, and a later download
//   reuses it.
#include "streams.h"

int total;

void add_to_total(void *values) {
    for (int i = 0; i < N; i++) total += ((const int *)values)[i];
}

int main() {
    DeviceInts values;
    PinnedInts result;
    Stream stream;
    for (int round = 1; round <= 3; round++) {
        fill<<<BLOCKS, THREADS, 0, stream>>>(values, round);
        CHECK(cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaLaunchHostFunc(stream, add_to_total, result));
    }
    CHECK(cudaStreamSynchronize(stream));
    REQUIRE(total == 6 * N);
    puts("result ok");
}
