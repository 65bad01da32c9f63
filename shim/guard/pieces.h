// Canaries in the padding that a program's own pool leaves after each piece of a block.
//
// The pool may hand the same bytes out again in stream order. So they are written and checked only around
// launches that are given the piece, in those launches' streams.
#pragma once

#include "guard/block.h"
#include "state/allocations.h"

// Replaces any pieces that it overlaps. Thread-safe, like the next two.
void pieces_add(const struct allocation *piece, size_t padding);
// A tensor gets its canary only once a kernel that needs one is given it.
void pieces_guard_tensor(const struct launch *launch, struct reference *reference);
void pieces_drop(struct range range);

// Under LOCK_GUARD.
struct block *piece_at(uintptr_t address);
