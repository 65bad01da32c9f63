// Finds what a programmatic dependent launch reads before it waits for its predecessor. Thread-safe.
#pragma once

#include "probes/checked_run.h"

// Call it for each run in turn, once its footprints are known. For a dependent launch it gives the launch
// that came just before it in its stream and let it start early, for the caller to release; otherwise NULL.
struct launch *early_predecessor(const struct checked_run *run);

// A site that reads through this given root, if all of those come before the kernel's wait. Otherwise -1.
int64_t early_read_site(const struct kernel_copy *copy, uint32_t root);
