// How the rewriter describes an access to the runtime, in one word. Both C and CUDA C include this file.
#pragma once

#include "common/race_records.h"

enum {
    // After the site, these three are as in race_entry.event.
    RACE_ACCESS_SHIFT = RACE_SITE_BITS, // 3 bits: enum race_access.
    RACE_RELEASED_SHIFT = 11,           // 2 bits: enum race_scope.
    RACE_NEEDS_OWN_SIGNAL = 1 << 13,    // Only its own warp can release it.
    RACE_ACQUIRED_SHIFT = 14,           // 2 bits: enum race_scope.
    RACE_SIZE_SHIFT = 16,               // 5 bits.
    RACE_GRAIN_SHIFT = 21,              // 3 bits: a cell stands for 2 to this power bytes.
    RACE_DISTANCE_SHIFT = 24,           // 2 bits: the least race_distance at which threads are judged.
    RACE_IS_SHARED = 1 << 26,
    RACE_IN_CLUSTER = 1 << 27, // Shared memory that other blocks can reach.
    RACE_WIDEST_ACCESS = 16,
    RACE_BLOCK_BITS = 20, // Later blocks are not checked.
};

// A value of 16 bytes is folded into 8: its low half, xor its high half times this.
#define RACE_FOLDING_FACTOR 0x9e3779b97f4a7c15U

// How far apart two threads are, if nothing orders their accesses.
enum race_distance { RACE_ORDERED, RACE_IN_WARP, RACE_IN_BLOCK, RACE_IN_GRID };

enum { RACE_MOST_COPIES = 32 };

// In a thread's local memory.
struct race_thread {
    // These live in registers, and come here only to pass through a call.
    unsigned long long partial_syncs, phase;
    unsigned barriers, warp_syncs, arrivals, flags, shared_checks_left, global_checks_left;

    unsigned committed_groups, copy_count;
    struct race_copy {
        unsigned address, description, group;
    } copies[RACE_MOST_COPIES]; // Those that it has not waited for.
};
