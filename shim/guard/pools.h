// The stream-ordered pools whose blocks may be padded, and how much padding each holds. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/contexts.h"

// After cuMemPoolCreate().
void pools_note_creation(struct call *call);

// The pool that an allocation will come from, if it is this device's own memory and has no size limit.
// Otherwise NULL: our kernels may not reach it, or padding could leave no room for the program's last block.
CUmemoryPool pool_to_pad(const struct call *call, const struct context *context);

// Under LOCK_GUARD.
void pool_count_padding(CUmemoryPool handle, ptrdiff_t change);

// After cuMemPoolGetAttribute(): takes the padding out of the pool's statistics.
void pools_hide_padding(struct call *call);
