// Fills fresh device memory, so that a program which reads it cannot be lucky.
#pragma once

#include "state/allocations.h"

// True if the block now holds FILL_PATTERN. `stream` is that of a stream-ordered allocation.
// Any other is waited for, since a late fill would wipe out the program's data, so no kernel may be running.
bool fill_fresh_memory(const struct allocation *allocation, CUstream stream);

// True if a sample of the block, read in `stream`, shows nothing but the pattern.
bool fill_is_intact(const struct allocation *allocation, CUstream stream);
