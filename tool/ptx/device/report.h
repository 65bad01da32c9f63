// What the runtime's functions share: the launch's parameters, and the way to record a violation.
#pragma once

#include "common/instrumentation.h"

#include <stddef.h>

// A function that is copied into the modules that need it, and one that is always inlined.
#define ENTRY extern "C" __device__ __noinline__
#define HELPER static __device__ __forceinline__

typedef const check_parameters *launch_t;

// The rewriter defines this in each module that it writes.
extern "C" {
extern __constant__ uint32_t cudaguard_given_root_count;
}

HELPER const bounds *given_root(launch_t launch, uint32_t index) {
    return (const bounds *)(launch + 1) + index;
}

// A thread's `reported` has a bit for each site, shared with every 31st other, so that it is counted once
// there.
HELPER uint32_t reported_bit(uint32_t site) { return 2U << site % 31; }

// How far the access lies from its bounds.
HELPER uint64_t distance_of(const volatile violation &found) {
    int64_t offset = found.address - found.start;
    return offset < 0 ? -offset : offset - min((uint64_t)offset, (uint64_t)found.size);
}

HELPER void write_record(volatile violation *record, const volatile violation &found) {
#pragma unroll 1
    for (size_t i = 1; i < offsetof(violation, block) / 4; i++)
        ((volatile uint32_t *)record)[i] = ((const volatile uint32_t *)&found)[i];
    record->block[0] = blockIdx.x, record->block[1] = blockIdx.y, record->block[2] = blockIdx.z;
    record->thread[0] = threadIdx.x, record->thread[1] = threadIdx.y, record->thread[2] = threadIdx.z;
    __threadfence_system();
    record->kind = found.kind;
    __threadfence_system();
}

// Logs the violation if it is the nearest to its bounds so far at its site, and fills in the block and the
// thread. Violations stay in memory, and are volatile, so that the runtime needs
// few registers: a kernel is given as many as its hungriest function.
HELPER void log_violation(launch_t launch, const volatile violation &found, uint32_t new_threads) {
    auto *scratch = (check_scratch *)launch->scratch;
    __builtin_assume(__isGlobal(scratch));
    auto *tally = &scratch->sites[found.site % SITE_SLOTS];
    atomicAdd(&tally->threads, new_threads);

    bool is_ambiguous = found.flags & VIOLATION_AMBIGUOUS;
    uint32_t nearness = is_ambiguous ? 1 : ~(uint32_t)min(distance_of(found), (uint64_t)UINT32_MAX - 2);
    uint32_t best = atomicMax(&tally->nearness, nearness);
    // Half of the log is kept for the first sure record of each site.
    bool is_first = best <= 1 && !is_ambiguous;
    if (nearness > best && (is_first || *(volatile uint32_t *)&scratch->record_count < MAX_VIOLATIONS / 2)) {
        uint32_t index = atomicAdd(&scratch->record_count, 1);
        if (index < MAX_VIOLATIONS) write_record(&((violation_log *)launch->log)->records[index], found);
        *(volatile uint32_t *)&tally->is_logged = 1;
    }
    // The access may end the kernel, so give the thread that is writing the record time to finish.
    if (found.flags == VIOLATION_MADE) {
#pragma unroll 1
        for (int tries = 0; tries < 1000 && !*(volatile uint32_t *)&tally->is_logged; tries++)
            __nanosleep(1000);
    }
}

// `address` is in local space.
ENTRY void cudaguard_log(launch_t launch, size_t address, uint32_t new_threads) {
    log_violation(launch, *(const volatile violation *)__cvta_local_to_generic(address), new_threads);
}

// Counts the thread once for the site, and logs `found`, a local variable. Returns the thread's new
// `reported`.
HELPER uint32_t report(launch_t launch, const violation &found, uint32_t reported) {
    uint32_t bit = reported_bit(found.site);
    cudaguard_log(launch, __cvta_generic_to_local(&found), !(reported & bit));
    return reported | bit;
}
