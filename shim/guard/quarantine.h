// Freed paged blocks. Most are unmapped at once, so that a stale pointer faults. The others stay mapped, with
// their bytes as they were, until they are old enough to be used again. Under LOCK_GUARD.
#pragma once

#include "guard/block.h"

// A larger block is always unmapped, which takes CUDA about as long.
#define LARGEST_REUSED (128 * MIB)

// Ends a block's life. A padded one is left for the driver to free.
void block_end_life(struct block *block, bool stays_mapped);

// Takes back a block that quarantine_take() gave, or one that could not be handed out.
void quarantine_admit(struct block *block, bool stays_mapped);

// Takes out an old block of exactly `bytes`, or returns NULL while the quarantine is still short.
struct block *quarantine_take(const struct context *context, size_t bytes);

// Gives all the memory back. True if there was any.
bool quarantine_drain(void);
