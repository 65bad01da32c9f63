// The table of blocks, in which an instrumented kernel looks up the pointers that it loads. A table never
// changes: a new one is made when the program's blocks have. Shared by counting, and thread-safe.
#pragma once

#include "common/instrumentation.h"
#include "device/resources.h"
#include "state/allocations.h"

struct block_table {
    _Atomic int holders;
    const struct context *context;
    uint64_t generation;
    struct result_buffer *buffer;
    struct bounds *rows; // In `buffer`. A row's value is its allocation's number.
    size_t count;
    struct shadow **shadows; // Those that the rows name.
    size_t shadow_count;
};

// NULL if memory ran out. The caller releases it.
struct block_table *block_table_current(const struct context *context);
void block_table_release(struct block_table *table);

// Lets go of the current table, and of the shadows that it holds.
void block_table_forget(void);

// The row of the block that holds `address`, or NULL.
const struct bounds *block_table_find(const struct block_table *table, uintptr_t address);

// False for memory that may be one with its neighbours, or whose size we do not know.
bool block_has_bounds(const struct allocation *block);
