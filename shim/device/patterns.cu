// Fills, checks, hashes or copies ranges of device memory. Also the marker, which only tells the host that
// everything before it in its stream has finished.
//
// A thread works on aligned chunks of 16 bytes. It may read all of a chunk that is partly outside the range,
// since that lies in the same page, but it writes only inside.
#include "device/patterns.h"

// Loads that each thread keeps in flight. One at a time would take 40 us over a page of 2 MiB.
constexpr unsigned LOADS_AT_ONCE = 8;

__device__ static unsigned char byte_of(uint4 chunk, unsigned index) {
    uint32_t word = index < 4 ? chunk.x : index < 8 ? chunk.y : index < 12 ? chunk.z : chunk.w;
    return (unsigned char)(word >> 8 * (index % 4));
}

__device__ static uint4 repeated(uint32_t word) { return make_uint4(word, word, word, word); }

__device__ static bool is_whole(const pattern_range &range, uint64_t chunk) {
    return chunk >= range.address && chunk + sizeof(uint4) <= range.address + range.length;
}

__device__ static bool holds(const pattern_range &range, uint64_t address) {
    return address - range.address < range.length;
}

// Stores the part of `value` that lies in the range, `shift` bytes further on.
__device__ static void store_chunk(const pattern_range &range, uint64_t chunk, uint4 value, uint64_t shift) {
    if (is_whole(range, chunk) && shift % sizeof(uint4) == 0) {
        *(uint4 *)(chunk + shift) = value;
        return;
    }
#pragma unroll 1
    for (unsigned i = 0; i < sizeof(uint4); i++)
        if (holds(range, chunk + i)) *(unsigned char *)(chunk + i + shift) = byte_of(value, i);
}

__device__ static void check_chunk(const pattern_range &range, uint64_t chunk, uint4 found,
                                   completion *tally) {
    if (found.x == range.pattern && found.y == range.pattern && found.z == range.pattern &&
        found.w == range.pattern)
        return;
#pragma unroll 1
    for (unsigned i = 0; i < sizeof(uint4); i++) {
        if (!holds(range, chunk + i) || byte_of(found, i) == byte_of(repeated(range.pattern), i)) continue;
        atomicAdd(&tally->changed, 1);
        atomicMin(&tally->first, (uint32_t)(chunk + i - range.address));
        atomicMax(&tally->last, (uint32_t)(chunk + i - range.address));
    }
}

// For one offset, different values give different results.
__device__ static uint32_t mix(uint32_t value, uint32_t offset) {
    return __brev((value + 1) * (2 * offset + 1) * 0x9e3779b1U) * 0x85ebca6bU;
}

__device__ static uint32_t hash_chunk(const pattern_range &range, uint64_t chunk, uint4 found) {
    uint32_t offset = (uint32_t)(chunk - range.address);
    if (is_whole(range, chunk))
        return mix(found.x, offset) + mix(found.y, offset + 4) + mix(found.z, offset + 8) +
               mix(found.w, offset + 12);
    uint32_t hash = 0;
#pragma unroll 1
    for (unsigned i = 0; i < sizeof(uint4); i++)
        if (holds(range, chunk + i)) hash += mix(byte_of(found, i), offset + i);
    return hash;
}

__device__ static void serve_range(unsigned task, const pattern_range &range, uint64_t copy_to,
                                   completion *tally) {
    uint64_t end = range.length ? range.address + range.length : 0;
    uint64_t step = (uint64_t)gridDim.y * PATTERN_THREADS * sizeof(uint4);
    uint64_t first = range.address - range.address % sizeof(uint4) +
                     (blockIdx.y * PATTERN_THREADS + threadIdx.x) * sizeof(uint4);
    uint32_t hash = 0;
    for (; first < end; first += LOADS_AT_ONCE * step) {
        uint4 found[LOADS_AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < LOADS_AT_ONCE; i++)
            found[i] = task != TASK_FILL && first + i * step < end ? __ldcv((const uint4 *)(first + i * step))
                                                                   : repeated(range.pattern);
#pragma unroll
        for (unsigned i = 0; i < LOADS_AT_ONCE; i++) {
            uint64_t chunk = first + i * step;
            if (chunk >= end) break;
            if (task == TASK_HASH) hash += hash_chunk(range, chunk, found[i]);
            if (task == TASK_CHECK || task == TASK_CHECK_AND_ZERO) check_chunk(range, chunk, found[i], tally);
            if (task == TASK_FILL || task == TASK_COPY || task == TASK_CHECK_AND_ZERO)
                store_chunk(range, chunk, task == TASK_CHECK_AND_ZERO ? repeated(0) : found[i],
                            task == TASK_COPY ? copy_to - range.address : 0);
        }
    }
    if (hash) atomicAdd(&tally->changed, hash);
}

extern "C" __global__ void __launch_bounds__(PATTERN_THREADS) cudaguard_patterns(const pattern_job job) {
    __shared__ completion tally;
    if (threadIdx.x == 0) tally = {0, 0, UINT32_MAX, 0};
    __syncthreads();

    unsigned task = job.tasks[blockIdx.x];
    const pattern_range range = job.ranges[blockIdx.x];
    if (task != TASK_CLOCK) serve_range(task, range, job.copy_to, &tally);
    // Once the host sees the completion, it or a kernel in another stream may use what we wrote.
    if (task == TASK_FILL) __threadfence();
    if (task == TASK_COPY || task == TASK_CHECK_AND_ZERO) __threadfence_system();
    __syncthreads();

    if (threadIdx.x != 0) return;
    if (task == TASK_CLOCK) {
        uint64_t now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        tally = {0, 1, (uint32_t)now, (uint32_t)(now >> 32)};
    }
    volatile completion *result = &job.completions[blockIdx.y * job.range_count + blockIdx.x];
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
