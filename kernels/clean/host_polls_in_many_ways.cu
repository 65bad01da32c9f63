// clean: A download is followed by a status, from a copy or a kernel. The host polls that in one of several
//   kinds of loop, and then reads the download. The status is there at the first look, or only later.
#include "streams.h"
#include <algorithm>
#include <atomic>
#include <sched.h>
#include <unistd.h>

struct Status {
    int count, done, spare[62];
};

__global__ void finish(Status *status) { *status = {N, 1}; }

void in_for_loop(volatile Status *status) {
    for (;;)
        if (status->done) break;
}

void with_backoff(volatile Status *status) {
    if (status->done) return;
    for (int pause = 1; !status->done; pause = std::min(2 * pause, 100)) usleep(pause);
}

void through_atomic(volatile Status *status) {
    while (((std::atomic<int> *)&status->done)->load(std::memory_order_acquire) != 1) sched_yield();
}

__attribute__((noinline)) bool is_done(volatile Status *status) { return status->done && status->count == N; }

void through_function(volatile Status *status) {
    for (long spins = 0; !is_done(status); spins++) REQUIRE(spins < 1L << 40);
}

void among_others(volatile Status *status) {
    for (volatile int *words = &status->done;;)
        for (int i = 40; i >= 0; i--)
            if (words[i]) return;
}

void poll_and_read(void (*poll)(volatile Status *), bool by_kernel, int head_start) {
    DeviceInts values;
    PinnedInts result;
    Stream stream;
    Status *status, *on_device;
    CHECK(cudaMallocHost(&status, sizeof *status));
    CHECK(cudaMalloc(&on_device, sizeof *status));
    *status = {};
    fill<<<BLOCKS, THREADS, 0, stream>>>(values, 7);
    CHECK(cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, stream));
    finish<<<1, 1, 0, stream>>>(by_kernel ? status : on_device);
    if (!by_kernel) CHECK(cudaMemcpyAsync(status, on_device, sizeof *status, cudaMemcpyDeviceToHost, stream));
    usleep(head_start);
    poll(status);
    REQUIRE(result[N - 1] == 7);
    CHECK(cudaFree(on_device));
    CHECK(cudaFreeHost(status));
}

int main() {
    for (auto poll : {in_for_loop, with_backoff, through_atomic, through_function, among_others})
        for (bool by_kernel : {false, true})
            for (int head_start : {0, 15000}) poll_and_read(poll, by_kernel, head_start);
    puts("result ok");
}
