// Memory for records that must stay out of malloc's heap: those made in a signal handler, and
// those that the leak scan must not mistake for the program's own pointers.
#pragma once

#include "common/range_map.h"

// Zeroed memory that is never returned, or NULL when the arena is spent. Thread-safe.
void *arena_take(size_t bytes);

// A copy of the text, or "" when the arena is spent.
const char *arena_keep(const char *text);

// The lowest of the arena's own mappings that overlaps `range`, or an empty range.
struct range arena_lowest_within(struct range range);

// Zeroed pages for munmap(), or NULL.
void *map_own_memory(size_t bytes);
// True if that or the arena has ever failed, so that something may have gone unchecked.
bool own_memory_ran_out(void);

// Equal-sized records from the arena, which can be given back. The caller does the locking.
struct recycler {
    size_t record_size;
    void *unused;
};

void *recycler_take(struct recycler *recycler);
void *recycler_take_unzeroed(struct recycler *recycler);
void recycler_give(struct recycler *recycler, void *record);
