// A sorted array of leaves, each a short sorted array. libc's tree takes a cache miss or two at each of
// its 20 levels for a million records, and this takes about three in all.
#include "common/range_map.h"

#include <stdlib.h>

enum { LEAF_CAPACITY = 64 };

// Keys are inverted starts, so that the leak search does not take them for the program's pointers.
struct leaf {
    size_t count;
    uintptr_t keys[LEAF_CAPACITY];
    struct range *records[LEAF_CAPACITY];
};

struct branch {
    uintptr_t first_key;
    struct leaf *leaf;
};

#define OPEN_GAP(array, count, at)                                                                           \
    memmove(&(array)[(at) + 1], &(array)[at], ((count) - (at)) * sizeof *(array))
#define CLOSE_GAP(array, count, at)                                                                          \
    memmove(&(array)[at], &(array)[(at) + 1], ((count) - (at)-1) * sizeof *(array))

// The leaf that holds the last record to start at or before `address`, or else the first leaf.
static struct branch *branch_for(const struct range_map *map, uintptr_t address) {
    struct branch *branch = map->branches;
    for (size_t left = map->branch_count; left > 1; left -= left / 2)
        branch += ~branch[left / 2].first_key <= address ? left / 2 : 0;
    return branch;
}

// Asking for all its cache lines first lets the misses overlap, which the search alone would not.
static size_t count_up_to(const struct leaf *leaf, uintptr_t address) {
    if (!leaf->count) return 0;
    for (size_t i = 0; i < leaf->count; i += CACHE_LINE / sizeof *leaf->keys)
        __builtin_prefetch(&leaf->keys[i]);
    size_t at = 0;
    for (size_t left = leaf->count; left > 1; left -= left / 2)
        at += leaf->keys[at + left / 2] >= ~address ? left / 2 : 0;
    return at + (leaf->keys[at] >= ~address);
}

void *range_map_find(const struct range_map *map, struct range range) {
    if (!range.size || !map->branch_count) return NULL;
    uintptr_t last = saturating_add(range.start, range.size - 1);
    const struct leaf *leaf = branch_for(map, last)->leaf;
    size_t count = count_up_to(leaf, last);
    struct range *record = count ? leaf->records[count - 1] : NULL;
    return record && (record->start >= range.start || range_holds(*record, range.start)) ? record : NULL;
}

void *range_map_first_from(const struct range_map *map, uintptr_t address) {
    if (!map->branch_count) return NULL;
    const struct branch *branch = branch_for(map, address);
    size_t before = address ? count_up_to(branch->leaf, address - 1) : 0;
    if (before < branch->leaf->count) return branch->leaf->records[before];
    return branch + 1 < map->branches + map->branch_count ? branch[1].leaf->records[0] : NULL;
}

static struct leaf *add_leaf(struct range_map *map, size_t at) {
    if (map->branch_count == map->capacity) {
        struct branch *grown = reallocarray(map->branches, 2 * map->capacity + 1, sizeof *grown);
        if (!grown) return NULL;
        map->branches = grown;
        map->capacity = 2 * map->capacity + 1;
    }
    struct leaf *leaf = calloc(1, sizeof *leaf);
    if (!leaf) return NULL;
    OPEN_GAP(map->branches, map->branch_count, at);
    map->branch_count++;
    map->branches[at] = (struct branch){0, leaf};
    return leaf;
}

// Allocators hand out rising addresses, so a split where the new record goes leaves full leaves behind.
static bool split(struct range_map *map, size_t at, uintptr_t start) {
    struct leaf *lower = map->branches[at].leaf;
    size_t kept = larger(smaller(count_up_to(lower, start), LEAF_CAPACITY - 1), LEAF_CAPACITY / 2);
    struct leaf *upper = add_leaf(map, at + 1);
    if (!upper) return false;
    lower->count = kept;
    upper->count = LEAF_CAPACITY - kept;
    memcpy(upper->keys, lower->keys + kept, upper->count * sizeof *lower->keys);
    memcpy(upper->records, lower->records + kept, upper->count * sizeof *lower->records);
    map->branches[at + 1].first_key = upper->keys[0];
    return true;
}

bool range_map_insert(struct range_map *map, void *record) {
    struct range *range = record;
    if (!range->size || range_map_find(map, *range) || (!map->branch_count && !add_leaf(map, 0)))
        return false;
    struct branch *branch = branch_for(map, range->start);
    if (branch->leaf->count == LEAF_CAPACITY) {
        if (!split(map, (size_t)(branch - map->branches), range->start)) return false;
        branch = branch_for(map, range->start);
    }
    struct leaf *leaf = branch->leaf;
    size_t at = count_up_to(leaf, range->start);
    OPEN_GAP(leaf->keys, leaf->count, at);
    OPEN_GAP(leaf->records, leaf->count, at);
    leaf->count++;
    leaf->keys[at] = ~range->start;
    leaf->records[at] = range;
    branch->first_key = leaf->keys[0];
    return true;
}

void range_map_remove(struct range_map *map, const void *record) {
    const struct range *range = range_map_find(map, *(const struct range *)record);
    if (!range) return;
    struct branch *branch = branch_for(map, range->start);
    struct leaf *leaf = branch->leaf;
    size_t at = count_up_to(leaf, range->start) - 1;
    CLOSE_GAP(leaf->keys, leaf->count, at);
    CLOSE_GAP(leaf->records, leaf->count, at);
    branch->first_key = leaf->keys[0];
    if (--leaf->count) return;
    free(leaf);
    CLOSE_GAP(map->branches, map->branch_count, (size_t)(branch - map->branches));
    if (--map->branch_count) return;
    free(map->branches);
    *map = (struct range_map){0};
}

void range_map_visit(const struct range_map *map, void (*visit)(void *record, void *state), void *state) {
    for (size_t i = 0; i < map->branch_count; i++)
        for (size_t j = 0; j < map->branches[i].leaf->count; j++)
            visit(map->branches[i].leaf->records[j], state);
}
