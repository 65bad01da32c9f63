// Canaries in the padding that a program's own pool leaves after each piece of a block.
//
// The pool may hand the same bytes out again in stream order. So they are written and checked only around
// launches that are given the piece, in those launches' streams.
#pragma once

#include "guard/block.h"
#include "state/allocations.h"

// Replaces any pieces that it overlaps. Thread-safe, like the next one.
void pieces_add(const struct allocation *piece, size_t padding);
void pieces_drop(uintptr_t address);

// Under LOCK_GUARD.
struct block *piece_at(uintptr_t address);
