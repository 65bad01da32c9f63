// Serves the driver's allocation calls with guarded blocks. Whatever it declines goes to the
// driver unchanged. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/allocations.h"

// May answer the call. `patience` is how long it may wait for a kernel in our own stream; with 0 it queues
// none.
void guard_allocate(struct call *call, struct context *context, uint64_t patience);

// The program's bytes in the block, live or freed, whose guards hold `address`. Empty if none.
struct range guard_block_near(uintptr_t address);

// Fills in what a new allocation's record says of its guards.
struct allocation;
void guard_describe(struct allocation *allocation);
