// Chooses the accesses that the checks for races watch.
#pragma once

#include "tool/ptx/flags.h"

// What to make of a statement's first access. A generic address may be watched in both spaces.
struct watch {
    struct access access;
    bool in_shared, in_global;
    enum race_access kind;
};

struct watches {
    struct watch *by_statement;
    // The smallest watched access to each space, in bytes, or 0 if there is none. For shared memory that is
    // by interval (barrier_intervals.h).
    uint32_t *shared_grains, global_grain;
    const size_t *intervals;
    bool has_shared, has_copies, has_waits, has_flags;
    struct phases phases;
    const struct flag_order *flag_order; // NULL if nothing is watched.
    // Some access is judged in part or not at all, because it follows a flag or a wait, or the kernel is too
    // long.
    bool has_unwatched_accesses;
};

struct watches choose_watches(const struct origins *origins);
