// Goes before and after an instrumented kernel: brings it its tables, and takes away its results.
#include "device/exchange.h"

extern "C" __global__ void cudaguard_exchange(const exchange_job job) {
    const uint64_t first = threadIdx.x * sizeof(uint64_t);
    const uint64_t step = EXCHANGE_THREADS * sizeof(uint64_t);
    for (uint64_t at = first; at < job.copied_bytes; at += step)
        *(uint64_t *)(job.to + at) = *(const volatile uint64_t *)(job.from + at);
    __syncthreads();
    for (uint64_t at = first; at < job.zeroed_bytes; at += step) *(uint64_t *)(job.zeroed + at) = 0;
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x != 0) return;

    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    volatile completion *completion = job.completion;
    completion->first = (uint32_t)now;
    completion->last = (uint32_t)(now >> 32);
    __threadfence_system();
    completion->done = 1;
}
