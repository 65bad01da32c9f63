// clean: Four streams each upload, change and download their own slice of one buffer. Kernels get the slice's
//   address or an offset, and the work is issued slice by slice or stage by stage.
#include "streams.h"

const int SLICES = 4, STAGES = 3;

__global__ void twice(const int *from, int *to, int offset) {
    to[offset + thread_index()] = 2 * from[offset + thread_index()];
}

int main() {
    for (bool by_offset : {false, true}) {
        for (bool by_stage : {false, true}) {
            DeviceInts values, sums;
            PinnedInts host(7);
            Stream streams[SLICES];
            for (int step = 0; step < SLICES * STAGES; step++) {
                int slice = by_stage ? step % SLICES : step / STAGES;
                int stage = by_stage ? step / SLICES : step % STAGES;
                int start = slice * N / SLICES;
                int skipped = by_offset ? 0 : start;
                cudaStream_t stream = streams[slice];
                if (stage == 0)
                    CHECK(cudaMemcpyAsync(values + start, host + start, BYTES / SLICES, cudaMemcpyDefault,
                                          stream));
                if (stage == 1)
                    twice<<<BLOCKS / SLICES, THREADS, 0, stream>>>(values + skipped, sums + skipped,
                                                                   start - skipped);
                if (stage == 2)
                    CHECK(cudaMemcpyAsync(host + start, sums + start, BYTES / SLICES, cudaMemcpyDefault,
                                          stream));
            }
            for (const Stream &stream : streams) CHECK(cudaStreamSynchronize(stream));
            REQUIRE(host_equal(host, N, 14));
        }
    }
    puts("result ok");
}
