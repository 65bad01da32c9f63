// Keeps a thread's `struct race_clock` (device/race_shadow.h) in registers.
#pragma once

#include "tool/ptx/emit.h"
#include "tool/ptx/watched.h"

#define BARRIERS "%cg_barriers"
#define WARP_SYNCS "%cg_warp_syncs"
#define PARTIAL_SYNCS "%cg_partial_syncs"
#define PHASE "%cg_phase"
#define ARRIVALS "%cg_arrivals" // A hash of those at named barriers and mbarriers.

// At the start of each function. The clock is zero.
void declare_clock(struct emitter *e);

// Around each statement. What only shared memory needs is kept only where `is_sampled`, of 32 bits, is not 0.
void emit_clock_before(struct emitter *e, const struct watches *watches, const struct statement *statement,
                       const char *is_sampled);
void emit_clock_after(struct emitter *e, const struct watches *watches, const struct statement *statement,
                      const char *is_sampled);
