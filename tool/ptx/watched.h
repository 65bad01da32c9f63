// Chooses the accesses that the checks for races watch.
#pragma once

#include "common/race_records.h"
#include "tool/ptx/provenance.h"

// What to make of a statement's first access. A generic address may be watched in both spaces.
struct watch {
    struct access access;
    bool in_shared, in_global;
    enum race_access kind;
    bool follows_counter; // See AFTER_COUNTER.
};

struct watches {
    struct watch *by_statement;
    // The smallest watched access to each space, in bytes, or 0 if there is none.
    uint32_t shared_grain, global_grain;
    bool has_copies;
    // Some access is not watched because it follows synchronization that we do not model, or the kernel is
    // too long.
    bool has_unwatched_accesses;
};

struct watches choose_watches(const struct origins *origins);
