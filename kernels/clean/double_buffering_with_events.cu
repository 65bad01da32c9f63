// clean: One stream uploads while another computes, and events alone hand each buffer back and forth.
#include "streams.h"

int main() {
    const int batches = 8;
    DeviceInts buffers[2], sums[batches];
    PinnedInts staging[2];
    Event uploaded[2], used[2];
    Stream copier, worker;
    for (int batch = 0; batch < batches; batch++) {
        int turn = batch % 2;
        CHECK(cudaEventSynchronize(uploaded[turn]));
        std::fill_n(staging[turn].handle, N, batch);
        CHECK(cudaStreamWaitEvent(copier, used[turn]));
        CHECK(cudaMemcpyAsync(buffers[turn], staging[turn], BYTES, cudaMemcpyHostToDevice, copier));
        CHECK(cudaEventRecord(uploaded[turn], copier));
        CHECK(cudaStreamWaitEvent(worker, uploaded[turn]));
        add_one<<<BLOCKS, THREADS, 0, worker>>>(buffers[turn], sums[batch]);
        CHECK(cudaEventRecord(used[turn], worker));
    }
    for (int batch = 0; batch < batches; batch++) REQUIRE(ends_as(sums[batch], batch + 1));
    puts("result ok");
}
