// Makes a guarded block behave as CUDA's own would, for every call that could tell them apart.
// Each of these acts on a driver call. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/launch.h"

// Before the call is forwarded; these may answer it.
void emulate_transfer(struct call *call);
void emulate_range(struct call *call);
void emulate_attach(struct call *call);
void emulate_backing(struct call *call);
void emulate_attribute_change(struct call *call);

// After it has returned.
void emulate_attributes(struct call *call);
void emulate_end_of_transfer(struct call *call);

// True if the program has set SYNC_MEMOPS on a paged block that the transfer touches.
bool emulate_is_synchronous(const struct transfer *transfer);

// Vendor kernels read a little past legal operands, which natively does no harm.
void allow_vendor_overreads(const struct launch *launch);
void allow_vendor_overreads_of(uintptr_t address);
void allow_vendor_overreads_of_all(void);
