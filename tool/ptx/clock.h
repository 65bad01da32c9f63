// Keeps a thread's `struct race_clock` (device/race_shadow.h) in registers.
#pragma once

#include "tool/ptx/emit.h"
#include "tool/ptx/watched.h"

#define BARRIERS "%cg_barriers"
#define WARP_SYNCS "%cg_warp_syncs"
#define PARTIAL_SYNCS "%cg_partial_syncs"
#define PHASE "%cg_phase"
#define ARRIVALS "%cg_arrivals" // A hash of those at named barriers and mbarriers.

#define FLAGS "%cg_flags" // enum acquired, and what the thread has told others of that.

// At the start of each function, and of its light version. Both set the clock to zero.
void declare_clock(struct emitter *e);
void start_clock(struct emitter *e);

// The enum race_scope of what the thread has acquired, for global memory or for its block's own.
const char *emit_acquired_scope(struct emitter *e, bool is_for_one_block);
// From here on, the thread's warp counts as one that has set a flag.
void emit_signal(struct emitter *e, const struct statement *statement);

// Around each statement. What only shared memory needs is kept only where `is_sampled`, of 32 bits, is not 0.
void emit_clock_before(struct emitter *e, const struct watches *watches, const struct statement *statement,
                       const char *is_sampled);
void emit_clock_after(struct emitter *e, const struct watches *watches, const struct statement *statement,
                      const char *is_sampled);
