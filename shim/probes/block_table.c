#include "probes/block_table.h"

#include "base/lock.h"
#include "device/shadows.h"

#include <stdlib.h>

static struct block_table *latest; // Under LOCK_BLOCK_TABLE.

bool block_has_bounds(const struct allocation *block) {
    return block->is_piece || (block->kind != MEMORY_MAPPED && block->kind != MEMORY_REGISTERED &&
                               block->kind != MEMORY_IMPORTED);
}

void block_table_release(struct block_table *table) {
    if (!table || --table->holders > 0) return;
    for (size_t i = 0; i < table->shadow_count; i++) shadow_release(table->shadows[i]);
    free(table->shadows);
    result_buffer_give(table->buffer);
    free(table);
}

// A freed block's addresses may have a new owner, unless they are still ours.
static void add_row(const struct allocation *block, void *state) {
    struct block_table *table = state;
    if (!block_has_bounds(block) || (block->freed_at && !block->reserved)) return;
    if (table->rows && (table->count + 1) * sizeof *table->rows > table->buffer->size) return;
    if (table->rows)
        table->rows[table->count] = (struct bounds){.start = block->range.start,
                                                    .size = block->range.size,
                                                    .value = block->number,
                                                    .state = block->freed_at ? BOUNDS_FREED : BOUNDS_LIVE,
                                                    .clearance = UINT32_MAX};
    table->count++;
}

static int compare_rows(const void *left, const void *right) {
    const struct bounds *a = left;
    const struct bounds *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

// Goes through the rows upwards or downwards, and lowers each one's clearance to its distance from the last
// live one.
static void limit_clearances(struct block_table *table, bool upwards) {
    const struct bounds *live = NULL;
    for (size_t i = 0; i < table->count; i++) {
        struct bounds *row = &table->rows[upwards ? i : table->count - 1 - i];
        const struct bounds *low = upwards ? live : row;
        const struct bounds *high = upwards ? row : live;
        if (live)
            row->clearance =
                (uint32_t)smaller(row->clearance, high->start - smaller(high->start, low->start + low->size));
        if (row->state == BOUNDS_LIVE) live = row;
    }
}

// Only pieces come out of order. qsort() leaves a copy in the heap, where the leak search would find it.
static void sort_rows(struct block_table *table) {
    size_t sorted = 1;
    while (sorted < table->count && table->rows[sorted - 1].start < table->rows[sorted].start) sorted++;
    if (sorted < table->count) qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
}

static bool attach_shadows(struct block_table *table) {
    table->shadows = calloc(table->count + 1, sizeof *table->shadows);
    for (struct bounds *row = table->rows; table->shadows && row < table->rows + table->count; row++) {
        struct shadow *shadow =
            row->state == BOUNDS_LIVE && row->start % 4 == 0 ? shadow_of(row->value) : NULL;
        if (!shadow) continue;
        table->shadows[table->shadow_count++] = shadow;
        row->shadow = shadow->bytes->range.start;
    }
    return table->shadows != NULL;
}

static struct block_table *make(const struct context *context, uint64_t generation) {
    enum { ROOM_FOR_OTHER_THREADS = 16 };
    struct block_table *table = malloc(sizeof *table);
    if (!table) return NULL;
    *table = (struct block_table){1, context, generation};
    allocations_visit_innermost(add_row, table);
    table->buffer =
        result_buffer_take(context, (table->count + ROOM_FOR_OTHER_THREADS) * sizeof *table->rows);
    if (table->buffer) {
        table->rows = table->buffer->host;
        table->count = 0;
        allocations_visit_innermost(add_row, table);
        sort_rows(table);
        limit_clearances(table, true);
        limit_clearances(table, false);
    }
    if (table->buffer && attach_shadows(table)) return table;
    block_table_release(table);
    return NULL;
}

struct block_table *block_table_current(const struct context *context) {
    HOLD(LOCK_BLOCK_TABLE);
    uint64_t generation = allocations_generation() + shadows_generation();
    if (!latest || latest->context != context || latest->generation != generation) {
        block_table_release(latest);
        latest = make(context, generation);
    }
    if (latest) latest->holders++;
    return latest;
}

void block_table_forget(void) {
    HOLD(LOCK_BLOCK_TABLE);
    block_table_release(latest);
    latest = NULL;
}

static int compare_with_row(const void *address, const void *entry) {
    const struct bounds *row = entry;
    uintptr_t wanted = *(const uintptr_t *)address;
    return wanted < row->start ? -1 : wanted - row->start >= row->size;
}

const struct bounds *block_table_find(const struct block_table *table, uintptr_t address) {
    return bsearch(&address, table->rows, table->count, sizeof *table->rows, compare_with_row);
}
