// Freed paged blocks. Each waits here, still mapped, until it is unmapped for good or is old enough
// to be used again. Under LOCK_GUARD.
#pragma once

#include "guard/block.h"

void quarantine_admit(struct block *block);

// Takes out an old block of exactly `bytes`, or returns NULL while the quarantine is still short.
struct block *quarantine_take(const struct context *context, size_t bytes);

// Unmaps a freed block now, so that a stale pointer faults, unless that has lately cost too much.
bool quarantine_retire_if_affordable(struct block *block);

// Gives all the memory back. True if there was any.
bool quarantine_drain(void);
