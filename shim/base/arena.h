// Memory for records that must stay out of malloc's heap: those made in a signal handler, and
// those that the leak scan must not mistake for the program's own pointers.
#pragma once

#include "common/range_map.h"

// Zeroed memory that is never returned, or NULL when the arena is spent. Thread-safe.
void *arena_take(size_t bytes);

// A copy of the text, or "" when the arena is spent.
const char *arena_keep(const char *text);
struct range arena_range(void);

// Equal-sized records from the arena, which can be given back. The caller does the locking.
struct recycler {
    size_t record_size;
    void *unused;
};

void *recycler_take(struct recycler *recycler);
void *recycler_take_unzeroed(struct recycler *recycler);
void recycler_give(struct recycler *recycler, void *record);
