// Whether this process uses CUDA, and whether CUDA can be used. Thread-safe.
#pragma once

#include <stdbool.h>

extern struct process_state {
    _Atomic int user;            // The process that has made a CUDA call, or 0. A vfork() child is not it.
    _Atomic bool driver_started; // cuInit() has succeeded.
    bool inherited;              // A child forked after that has our records, but nothing that they describe.
    _Atomic bool
        lost_track; // The program has made a call whose effect we do not know, so our records are stale.
    _Atomic int unavailable; // The error with which CUDA as a whole has failed, as it does with no GPU.
} process_state;

bool process_uses_cuda(void);

// While this holds, no pointer means anything and no further failure is news.
static inline bool cuda_unavailable(void) { return process_state.unavailable != 0; }
