// Fills, checks, hashes or copies ranges of device memory, one range to a block of threads. Also the marker,
// which only tells the host that everything before it in its stream has finished.
#include "device/patterns.h"

__device__ static unsigned char pattern_byte(const pattern_range &range, uint64_t address) {
    return (unsigned char)(range.pattern >> 8 * (address % 4));
}

__device__ static bool is_whole(const pattern_range &range, uint64_t chunk) {
    return chunk >= range.address && chunk + sizeof(uint4) <= range.address + range.length;
}

__device__ static bool holds(const pattern_range &range, uint64_t address) {
    return address - range.address < range.length;
}

__device__ static void fill_chunk(const pattern_range &range, uint64_t chunk) {
    if (is_whole(range, chunk)) {
        *(uint4 *)chunk = make_uint4(range.pattern, range.pattern, range.pattern, range.pattern);
        return;
    }
    for (uint64_t address = chunk; address < chunk + sizeof(uint4); address++)
        if (holds(range, address)) *(unsigned char *)address = pattern_byte(range, address);
}

__device__ static void check_chunk(const pattern_range &range, uint64_t chunk, completion *tally) {
    uint4 found = __ldcv((const uint4 *)chunk);
    if (found.x == range.pattern && found.y == range.pattern && found.z == range.pattern &&
        found.w == range.pattern)
        return;
    uint32_t words[] = {found.x, found.y, found.z, found.w};
#pragma unroll
    for (unsigned i = 0; i < sizeof(uint4); i++) {
        uint64_t address = chunk + i;
        if (!holds(range, address) ||
            (unsigned char)(words[i / 4] >> 8 * (i % 4)) == pattern_byte(range, address))
            continue;
        atomicAdd(&tally->changed, 1);
        atomicMin(&tally->first, (uint32_t)(address - range.address));
        atomicMax(&tally->last, (uint32_t)(address - range.address));
    }
}

__device__ static void hash_or_copy(const pattern_job &job, const pattern_range &range, completion *tally) {
    for (uint32_t i = threadIdx.x; i < range.length; i += PATTERN_THREADS) {
        uint32_t byte = *(const volatile unsigned char *)(range.address + i);
        if (job.task == TASK_COPY)
            *(unsigned char *)(job.copy_to + i) = (unsigned char)byte;
        else
            atomicAdd(&tally->changed, __brev((byte + 1) * (2 * i + 1) * 0x9e3779b1U) * 0x85ebca6bU);
    }
}

extern "C" __global__ void cudaguard_patterns(const pattern_job job) {
    __shared__ completion tally;
    if (threadIdx.x == 0) tally = {0, 0, UINT32_MAX, 0};
    __syncthreads();

    const pattern_range range = job.ranges[blockIdx.x];
    uint64_t end = range.address + range.length;
    uint64_t chunk = range.address - range.address % sizeof(uint4) + threadIdx.x * sizeof(uint4);
    bool by_bytes = job.task == TASK_HASH || job.task == TASK_COPY;
    if (by_bytes) hash_or_copy(job, range, &tally);
    for (; !by_bytes && chunk < end; chunk += PATTERN_THREADS * sizeof(uint4)) {
        if (job.task == TASK_FILL)
            fill_chunk(range, chunk);
        else
            check_chunk(range, chunk, &tally);
    }
    // Once the host sees the completion, a kernel in another stream may check what we filled.
    if (job.task == TASK_FILL) __threadfence();
    if (job.task == TASK_COPY) __threadfence_system();
    __syncthreads();

    if (threadIdx.x != 0) return;
    if (job.task == TASK_CLOCK) {
        uint64_t now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        tally = {0, 1, (uint32_t)now, (uint32_t)(now >> 32)};
    }
    volatile completion *result = &job.completions[blockIdx.x];
    if (tally.changed) {
        result->changed = tally.changed;
        result->first = tally.first;
        result->last = tally.last;
        __threadfence_system();
    }
    result->done = 1;
}

extern "C" __global__ void cudaguard_marker(completion *result) {
    uint64_t grid;
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(grid));
    // One store, so that the host never sees `done` without the rest.
    __stwt((uint4 *)result, make_uint4(1, 0, (uint32_t)grid, (uint32_t)(grid >> 32)));
}
