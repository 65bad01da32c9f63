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

// The program's bytes in the block, live or freed, whose guards hold `address`. Empty if none.
struct range guard_block_near(uintptr_t address);

// Fills in what a new allocation's record says of its guards.
struct allocation;
void guard_describe(struct allocation *allocation);
