// What flags, locks and counters may order, as far as the code shows it.
//
// They order two accesses only if the first is followed by a release, and the second follows an acquire, and
// both have a scope that holds the two threads. If that cannot be so, the accesses race. If it can, they are
// not judged: which flag a thread read, and who set it, is not followed.
#pragma once

#include "common/race_records.h"
#include "tool/ptx/provenance.h"
#include "tool/ptx/synchronization.h"

// What a thread has made of flags so far.
enum acquired {
    LEARNED = 1 << 0,  // It has read one, or met a thread that has,
    ACQUIRED = 1 << 1, // and then did what makes the writes of other blocks visible.
    // A block barrier orders all that a flag in the block did, so for shared memory only this counts.
    LEARNED_SINCE_BARRIER = 1 << 2,
    ALL_ACQUIRED = LEARNED | ACQUIRED | LEARNED_SINCE_BARRIER,
};

// The most that is possible at one statement.
struct flag_order {
    uint8_t acquired, gained; // enum acquired: before it, and for a thread that runs it.
    enum race_scope released;
    bool is_released_by_own_warp; // If at all.
    bool signals;                 // It may set a flag.
    bool follows_wait;            // At a named barrier or an mbarrier.
};

// By statement.index.
const struct flag_order *find_flag_order(const struct origins *origins, const struct phases *phases);
