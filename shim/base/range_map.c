#include "base/range_map.h"

#include <search.h>

// Overlapping ranges compare as equal, which turns the tree's look-up into an overlap query.
static int compare_ranges(const void *left, const void *right) {
    const struct range *a = left;
    const struct range *b = right;
    if (a->start < b->start) return b->start - a->start < a->size ? 0 : -1;
    return a->start - b->start < b->size ? 0 : 1;
}

void *range_map_find(struct range_map *map, struct range range) {
    if (!range.size) return NULL;
    struct found *recent = &map->recent[hash_word(0, range.start) / 65536 % COUNT_OF(map->recent)];
    if (recent->record && recent->removals == map->removals && compare_ranges(&range, recent->record) == 0)
        return recent->record;
    void **node = tfind(&range, &map->root, compare_ranges);
    if (node) *recent = (struct found){*node, map->removals};
    return node ? *node : NULL;
}

bool range_map_insert(struct range_map *map, void *record) {
    if (((struct range *)record)->size == 0) return false;
    void **node = tsearch(record, &map->root, compare_ranges);
    return node && *node == record;
}

void range_map_remove(struct range_map *map, const void *record) {
    map->removals++;
    tdelete(record, &map->root, compare_ranges);
}

// twalk() passes no state, and twalk_r() would raise the oldest glibc that we run on.
static PER_THREAD struct visitor {
    void (*visit)(void *record, void *state);
    void *state;
} visitor;

static void visit_node(const void *node, VISIT when, int depth) {
    (void)depth;
    if (when == postorder || when == leaf) visitor.visit(*(void *const *)node, visitor.state);
}

void range_map_visit(const struct range_map *map, void (*visit)(void *record, void *state), void *state) {
    struct visitor outer = visitor;
    visitor = (struct visitor){visit, state};
    twalk(map->root, visit_node);
    visitor = outer;
}

void range_map_clear(struct range_map *map, void (*release)(void *record)) {
    tdestroy(map->root, release);
    *map = (struct range_map){0};
}
