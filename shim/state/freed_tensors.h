// The latest freed tensors that a finding may yet have to name, after their bytes have gone to others.
// Thread-safe.
#pragma once

#include "state/allocations.h"

void freed_tensors_add(const struct allocation *tensor);
bool freed_tensors_find(uint64_t number, struct allocation *found);
