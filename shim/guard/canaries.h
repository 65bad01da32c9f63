// Writes and checks the canaries beside live blocks, and the poison in freed ones, with device jobs.
// Thread-safe. Call these without LOCK_GUARD: a launch can block while its stream's queue is full.
#pragma once

#include "guard/canary_jobs.h"

// Before a launch: writes the canaries that are due, and unmaps what has been freed.
void canaries_write(const struct launch *launch);
bool canaries_any_due(void);

// True if it is given a block with a canary that it could damage.
bool canaries_at_risk(const struct launch *launch);
// After a launch: checks those. Returns the job, for the caller to release, or NULL.
struct device_job *canaries_check(struct launch *launch);

// Checks every block of the context, and waits a while for the answer.
void canaries_sweep_context(struct context *context, const struct stack *at);

// Checks one block, which the caller uses, if any kernel may have touched it. With a stream, the
// check is queued there; without, it is waited for.
void canaries_sweep_block(struct block *block, CUstream stream, const struct stack *at);
