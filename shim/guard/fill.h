// fill=nan and fill=zero: fills fresh device memory, so that `hunt` can tell whether it is read.
#pragma once

#include "state/allocations.h"

// True if the block now holds FILL_PATTERN. `stream` is that of a stream-ordered allocation.
// Any other is waited for, since a late fill would wipe out the program's data, so no kernel may be running.
bool fill_fresh_memory(const struct allocation *allocation, CUstream stream);
