// Paints canaries and poison, and checks them, with errands in the program's own streams.
// The errand after a launch also proves that the launch has finished. Thread-safe.
#pragma once

#include "guard/pending.h"

// Before a launch: paints what is due, and unmaps what has been freed.
void inspection_prepare(const struct launch *launch);

// After a launch: checks the blocks that it can reach. `launch` has no number if it only marks
// a place where the stream may stall.
inspection_id inspection_follow(struct launch *launch);

// The same for a launch that nobody will wait for, which can share a later receipt.
void inspection_follow_lazily(struct launch *launch);

// Sends the receipt that such launches are waiting for, unless `next` could share it too.
void inspection_send_passengers(const struct launch *next);

// Waits a while for what is outstanding, then checks every block of the context.
void inspection_sweep_context(struct context *context, const struct stack *at);

// Checks one block, which the caller uses, if any kernel may have touched it. With a stream, the
// check is queued there; without, it is waited for. Call without LOCK_GUARD.
struct block;
void inspection_sweep_block(struct block *block, CUstream stream, const struct stack *at);
