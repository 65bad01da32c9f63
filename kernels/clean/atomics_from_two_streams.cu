// clean: Unordered kernels add to every element of one buffer, with atomics.
#include "streams.h"

__global__ void accumulate(const int *amounts, int *totals) {
    atomicAdd(&totals[thread_index()], amounts[thread_index()]);
}

int main() {
    DeviceInts totals, ones(1);
    Stream streams[2];
    for (int round = 0; round < 6; round++)
        accumulate<<<BLOCKS, THREADS, 0, streams[round % 2]>>>(ones, totals);
    REQUIRE(ends_as(totals, 6));
    puts("result ok");
}
