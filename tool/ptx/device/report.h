// What the runtime's functions share: the launch's parameters, and the way to record a violation.
#pragma once

#include "common/instrumentation.h"

// A function that instrumented code calls. It is copied alone, so whatever it calls must be a HELPER.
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
HELPER uint64_t distance_of(const violation &found) {
    if (found.address < found.start) return found.start - found.address;
    return found.address - found.start > found.size ? found.address - found.start - found.size : 0;
}

// Counts the thread, and logs the violation if it is the nearest to its bounds so far at its site. Fills in
// the block and the thread. Returns the thread's new `reported`.
HELPER uint32_t report(launch_t launch, const violation &found, uint32_t reported) {
    auto *scratch = (check_scratch *)launch->scratch;
    auto *tally = &scratch->sites[found.site % SITE_SLOTS];
    if (!(reported & reported_bit(found.site))) atomicAdd(&tally->threads, 1);

    bool is_ambiguous = found.flags & VIOLATION_AMBIGUOUS;
    uint32_t nearness = is_ambiguous ? 1 : ~(uint32_t)min(distance_of(found), (uint64_t)UINT32_MAX - 2);
    uint32_t best = *(volatile uint32_t *)&tally->nearness;
    if (nearness > best) best = atomicMax(&tally->nearness, nearness);
    // Half of the log is kept for the first sure record of each site.
    bool is_first = best <= 1 && !is_ambiguous;
    if (nearness > best && (is_first || *(volatile uint32_t *)&scratch->record_count < MAX_VIOLATIONS / 2)) {
        uint32_t index = atomicAdd(&scratch->record_count, 1);
        if (index < MAX_VIOLATIONS) {
            volatile violation *record = &((violation_log *)launch->log)->records[index];
            record->flags = found.flags;
            record->site = found.site;
            record->origin = found.origin;
            record->address = found.address;
            record->start = found.start;
            record->size = found.size;
            record->detail = found.detail;
            record->block[0] = blockIdx.x, record->block[1] = blockIdx.y, record->block[2] = blockIdx.z;
            record->thread[0] = threadIdx.x, record->thread[1] = threadIdx.y, record->thread[2] = threadIdx.z;
            __threadfence_system();
            record->kind = found.kind;
            __threadfence_system();
        }
        *(volatile uint32_t *)&tally->is_logged = 1;
    }
    // The access may end the kernel, so give the thread that is writing the record time to finish.
    if ((found.flags & VIOLATION_MADE) && !is_ambiguous) {
#pragma unroll 1
        for (int tries = 0; tries < 1000 && !*(volatile uint32_t *)&tally->is_logged; tries++)
            __nanosleep(1000);
    }
    return reported | reported_bit(found.site);
}
