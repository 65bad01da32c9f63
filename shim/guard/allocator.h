// Serves the driver's allocation calls with guarded blocks. Whatever it declines goes to the
// driver unchanged. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/allocations.h"

struct device_load {
    uint64_t patience; // How long to wait for a kernel in our own stream. With 0, none is queued.
    uint64_t idle_in;  // The quiet period in which no kernel of the program's was running, or else 0.
};

// May answer the call.
void guard_allocate(struct call *call, struct context *context, struct device_load load);

// The program's bytes in the block, live or freed, whose guards hold `address`. Empty if none.
struct range guard_block_near(uintptr_t address);

// Fills in what a new allocation's record says of its guards.
struct allocation;
void guard_describe(struct allocation *allocation);
