// For blocks that are not yet wholly written, which words are: see `struct bounds`. Instrumented kernels mark
// their own stores, and copies and sets are marked here. A block that anything else may have written counts
// as written for good. Thread-safe.
#pragma once

#include "device/device_pool.h"
#include "state/launch.h"

// Shared by counting.
struct shadow {
    _Atomic int holders;
    struct range block;
    uint64_t allocation;
    struct device_buffer *bytes;
    // Under LOCK_SHADOWS.
    int unfinished_writers;
    uintptr_t written_end;     // Nothing from here on has been written, once those have finished.
    struct launch *short_grid; // The launch whose stores stopped there with its grid, or NULL.
};

// An instrumented kernel is about to run. Gives the blocks that are new since the last launch their shadows,
// or counts them as written if the host may not be held for that.
void shadows_prepare(const struct launch *launch, bool may_hold);
bool shadows_have_new_blocks(const struct context *context);
bool shadows_any(void);

// Something may write any live block without marking it.
void shadows_give_up(void);

// Before any driver call is forwarded.
void shadows_before_call(struct call *call);

// A launch may write the block; and later, it has written no further than `end`. `short_grid` may be NULL.
void shadow_expect_writer(struct shadow *shadow);
void shadow_note_written(struct shadow *shadow, uintptr_t end, struct launch *short_grid);

// The launch of a short grid, if nothing has written the rest of its block. The caller releases it.
struct launch *shadow_short_grid(struct shadow *shadow);

// NULL if the block has none. The caller releases it.
struct shadow *shadow_of(uint64_t allocation);
void shadow_release(struct shadow *shadow);

// Changes whenever a block gains or loses its shadow.
uint64_t shadows_generation(void);
