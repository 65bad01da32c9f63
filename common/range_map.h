// A set of disjoint address ranges. The caller owns the ranges, embeds
// one as the first member of its record, and does the locking. A handle is a range of size 1.
#pragma once

#include "common/common.h"

struct range {
    uintptr_t start;
    size_t size;
};

// All zeros is an empty map.
struct range_map {
    struct branch *branches;
    size_t branch_count, capacity;
};

static inline uintptr_t range_end(struct range range) { return saturating_add(range.start, range.size); }

static inline bool range_holds(struct range range, uintptr_t address) {
    return address - range.start < range.size;
}

static inline bool ranges_overlap(struct range a, struct range b) {
    return a.start < range_end(b) && b.start < range_end(a);
}

static inline struct range range_at(uintptr_t address) { return (struct range){address, 1}; }

// The last record that overlaps `range`, or NULL.
void *range_map_find(const struct range_map *map, struct range range);
// The first record that starts at `address` or after it, or NULL.
void *range_map_first_from(const struct range_map *map, uintptr_t address);

// False if the record is empty or overlaps another, or if memory ran out.
bool range_map_insert(struct range_map *map, void *record);
// Removes the record that overlaps this one, if any does.
void range_map_remove(struct range_map *map, const void *record);

// Visits the records in address order. The visitor must not change the map.
void range_map_visit(const struct range_map *map, void (*visit)(void *record, void *state), void *state);

static inline bool range_map_is_empty(const struct range_map *map) { return map->branch_count == 0; }
