// Finds how many low bits of each value are surely zero, so that most accesses need no test of their
// alignment.
#pragma once

#include "tool/ptx/provenance.h"

struct alignments *find_alignments(const struct origins *origins);

// The address lies a multiple of `alignment` from the pointer that is its one root.
bool is_aligned_with_root(const struct alignments *alignments, const struct operand *address,
                          uint32_t alignment);
// Whether that is so, and the root is a variable with enough alignment.
bool is_always_aligned(const struct alignments *alignments, const struct access *access);
