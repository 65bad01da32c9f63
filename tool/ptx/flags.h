// What flags, locks and counters may order, as far as the code shows it.
//
// They order two accesses only if the first is followed by a release, and the second follows an acquire, and
// both have a scope that holds the two threads. If the kernel has no path on which that is so, the accesses
// race. If it has, they are not judged.
#pragma once

#include "common/race_records.h"
#include "tool/ptx/provenance.h"
#include "tool/ptx/synchronization.h"

// The widest that is possible at one statement.
struct flag_order {
    // A block barrier orders all that a flag in the block did, so for shared memory that lasts until the
    // next.
    bool has_acquired_since_barrier;
    enum race_scope acquired, released;
    bool follows_wait; // At a named barrier or an mbarrier.
};

// By statement.index.
const struct flag_order *find_flag_order(const struct origins *origins, const struct phases *phases);
