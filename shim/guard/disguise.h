// Makes a guarded block behave as CUDA's own would, for every call that could tell them apart.
// Each of these acts on a driver call. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/launch.h"

// Before the call is forwarded; these may answer it.
void disguise_transfer(struct call *call);
void disguise_range(struct call *call);
void disguise_backing(struct call *call);
void disguise_attribute_change(struct call *call);

// After it has returned.
void disguise_attributes(struct call *call);
void disguise_pool_use(struct call *call);
void disguise_peer_access(struct call *call);

// Vendor kernels read a little past legal operands, which natively does no harm.
void disguise_for_vendor(const struct launch *launch);
