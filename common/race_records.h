// What the host and the checks for races and barriers inside a kernel exchange. Both C and CUDA C include
// this file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum race_access {
    RACE_READ,
    RACE_COMPARED_READ, // Its value is compared, as in the search before an atomicMin.
    RACE_WRITE,
    RACE_SAME_WRITE, // It stores what the memory already holds.
    RACE_COPY,       // A cp.async that its thread has not waited for.
    RACE_ATOMIC,
    RACE_BLOCK_ATOMIC, // In global memory, with the scope of one block.
    RACE_IDEMPOTENT,   // An atomic min, max, and or or.
};

// How far a flag, a lock or a counter orders accesses: see tool/ptx/flags.h.
enum race_scope { RACE_NO_SCOPE, RACE_BLOCK_SCOPE, RACE_GRID_SCOPE };

enum race_problem {
    RACE_NO_PROBLEM,
    RACE_IN_SHARED,
    RACE_IN_GLOBAL,
    RACE_DIFFERENT_BARRIERS,
    RACE_LANE_NOT_IN_MASK,
    RACE_SOURCE_NOT_IN_MASK,
};

// Blocks and threads are counted through their grid and block, x first.
struct race_party {
    uint32_t site, block, thread;
    uint32_t access; // enum race_access
};

struct race_record {
    uint32_t problem; // enum race_problem. Written last.
    // A read and a write, with no sign that the read saw another value than the one written. It is no fault
    // if several threads write that value, as race_log.writes_agree says once the launch is over.
    uint32_t may_be_redundant;
    struct race_party earlier, later; // A problem with a mask has only `later`.
    uint32_t origin;                  // As in struct violation.
    uint64_t offset;                  // From the start of the origin's bounds.
    uint32_t mask, source_lane;
};

enum { RACE_RECORDS = 32, RACE_SITE_BITS = 8, RACE_SITES = 1 << RACE_SITE_BITS, RACE_MOST_THREADS = 1024 };

// In mapped host memory, and zero at the launch. A correct launch may leave it changed.
struct race_log {
    uint32_t is_changed;
    struct race_record records[RACE_RECORDS]; // In no order, with gaps.
    // By site: it wrote a value that another thread wrote to the same place.
    uint8_t writes_agree[RACE_SITES];
    // For each thread of the first block and then of the last: 1 plus the site of the barrier at which it
    // waits now, or 0.
    uint16_t waiting[2][RACE_MOST_THREADS];
};

// One access, as the shadow remembers it. It is loaded and stored in one piece.
struct race_entry {
    uint64_t place; // The launch, the block, and the bits of the address that the cell's index lacks.
    uint32_t event; // The site, the kind of access, the thread, and a hash of the value.
    uint32_t clock; // The thread's.
};

// A write, and two reads or atomics.
enum { RACE_LAST_WRITE, RACE_FIRST_OTHER, RACE_SECOND_OTHER, RACE_ENTRIES };

enum {
    RACE_CELL_BITS = 18,
    RACE_SIGNAL_BITS = 16,
    RACE_LAUNCH_BITS = 14,
    RACE_LAST_LAUNCH = (1 << RACE_LAUNCH_BITS) - 1
};

// In device memory, for all the launches of a context. It is a cache: an access that loses its cell to
// another is forgotten. It must be zeroed before a launch number is used again.
struct race_shadow {
    // A cell is one column of these two, so that a warp's neighbouring words share cache lines.
    struct race_entry entries[RACE_ENTRIES][1 << RACE_CELL_BITS];
    uint64_t last_writers[1 << RACE_CELL_BITS];
    // By a hash of the block and the warp: the last launch in which such a warp was about to set a flag, or
    // such a block had read one.
    uint32_t signals[1 << RACE_SIGNAL_BITS];
    // The last launch to write each part of its log, which spares most threads a trip to the host.
    uint32_t record_claims[RACE_RECORDS], agreement_claims[RACE_SITES];
};

// A race usually recurs in every block and every turn of a loop, so a launch checks a sample.
//
// In a wide launch, every block is checked for unwritten words, and for races in parts of each global buffer.
// The blocks of the sample are checked for races in shared memory too. In a narrow launch, only those blocks
// are checked for any of this, and only briefly. All zero makes a wide launch with no checks for races.
struct race_parameters {
    uint64_t shadow; // struct race_shadow, or 0 for no checks.
    uint32_t launch; // From 1 to RACE_LAST_LAUNCH.
    uint32_t is_narrow;
    // The sample holds the last block, and each run of blocks whose number times `multiplier` is at most
    // `block_threshold`, in 32 bits. So it holds the first run.
    uint32_t last_block, multiplier, block_threshold;
    // The same for the blocks that check shared memory far into a loop. The rest make RACE_BRIEF_CHECKS.
    uint32_t deep_threshold;
    // Of a global buffer, up to 2 to this power bytes are checked, as `multiplier` picks.
    uint32_t buffer_bits;
    uint32_t checks_per_loop; // A thread checks this many accesses to each space in each outermost loop.
};

enum {
    RACE_RUN_BITS = 2,        // Neighbouring blocks are the likeliest to race, so they are sampled in runs.
    RACE_NARROW_BARRIERS = 8, // After so many, a block of a narrow launch may stop checking.
    RACE_BRIEF_CHECKS = 40,
};

static inline uint32_t race_threshold_for(uint64_t sampled, uint64_t blocks) {
    return blocks > sampled ? (uint32_t)(UINT32_MAX * sampled / blocks) : UINT32_MAX;
}

// Fills in all but the first two fields. Launches that differ in `random` take different samples.
static inline void race_choose_sample(struct race_parameters *parameters, uint64_t blocks, bool is_narrow,
                                      uint32_t random) {
    parameters->is_narrow = is_narrow;
    parameters->last_block = (uint32_t)(blocks - 1);
    parameters->multiplier = random | 1;
    parameters->block_threshold = race_threshold_for(is_narrow ? 16 : 512, blocks);
    parameters->deep_threshold = race_threshold_for(16, blocks);
    parameters->buffer_bits = is_narrow ? 63 : 17;
    // A check takes a thread a microsecond or more, so only one narrow launch in eight goes far into a loop.
    parameters->checks_per_loop = is_narrow ? (random >> 29 ? 8 : RACE_BRIEF_CHECKS) : 4096;
}
