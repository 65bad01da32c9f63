// Page protection on host-visible memory that the GPU may still be using, so that the host's first
// touch comes to us. Only whole pages of CUDA's own allocations are ever protected. Thread-safe,
// and safe in a signal handler.
#pragma once

#include "state/accesses.h"

struct trap {
    struct range pages;
    struct access access;
};

// The pages that hold nothing of the program's but `bytes`. Empty if there are none.
struct range traps_pages_within(struct range bytes);

void traps_set(const struct trap *trap);
bool traps_any(void);

// Lifts the traps that `should_lift` picks.
void traps_lift(bool (*should_lift)(const struct trap *trap, const void *state), const void *state);

// Lifts one trap that this access would spring, and hands it over. The caller releases its launch.
bool traps_spring(struct range bytes, bool writing, struct trap *sprung);

// True if a fault here may be from a trap that another thread has only just lifted.
bool traps_lately_held(uintptr_t address);
