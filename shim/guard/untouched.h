// Follows which paged blocks nothing can have written since their bytes were last set or hashed. Allocating
// and freeing those needs no kernel of ours. Thread-safe.
#pragma once

#include "api/cuda_types.h"
#include "common/common.h"

// The program has made a call that could write device memory. That ends the current quiet period.
void quiet_period_end(void);

// Numbers the stretches of the run in which the program only allocates and frees. Never 0.
uint64_t quiet_period(void);

// What a block holds: the bytes that its native copy held during one quiet period, or zeros if it has none.
struct known_bytes {
    uint64_t period; // 0 if nothing is known.
    CUdeviceptr native_copy;
    unsigned long long native_pages; // CUDA may give the same address fresh pages, which have another number.
};

struct known_bytes known_bytes_of(CUdeviceptr native_copy, uint64_t period);

static inline bool known_bytes_are_current(struct known_bytes known) {
    return known.period && known.period == quiet_period();
}

static inline bool known_bytes_equal(struct known_bytes one, struct known_bytes other) {
    return one.period && one.period == other.period && one.native_copy == other.native_copy &&
           one.native_pages == other.native_pages;
}
