// Serves the driver's allocation calls with guarded blocks. Whatever it declines goes to the
// driver unchanged. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/allocations.h"

// Each of these may answer the call.
void guard_allocate(struct call *call, struct context *context);
void guard_release(struct call *call);

// Gives back the memory that freed blocks hold. True if there was any.
bool guard_drain(void);

// Releases the blocks of a context that has ended. The driver would keep virtual memory for ever.
void guard_end_context(struct context *context);

// A block that the driver knows as it knows `like`, which `call` has just allocated, but that the
// program never sees. Empty if the driver does not know `like` by its start, or has no memory.
void guard_make_decoy(struct call *call, const struct allocation *like, struct range *decoy);
void guard_free_decoy(struct call *call, const struct allocation *like, struct range decoy);

// The program's bytes in the block, live or freed, whose guards hold `address`. Empty if none.
struct range guard_block_near(uintptr_t address);

// True if the block that starts here has guard pages.
bool guard_is_paged(uintptr_t start);
