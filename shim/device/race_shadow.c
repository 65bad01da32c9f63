#include "device/race_shadow.h"

#include "base/lock.h"
#include "device/copy_loader.h"
#include "device/device_job.h"
#include "device/device_pool.h"
#include "real/driver.h"
#include "state/handles.h"

// Whole pages, which the program's own blocks do not share.
#define TABLE_BYTES round_up(sizeof(struct race_shadow), 2 * MIB)
#define LONGEST_UNNOTICED_WAIT (30 * SECOND)

// Entries name their launch, so the table is cleared only when the numbers run out.
static void start_clearing(const struct context *context, struct race_table *table) {
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    table->is_lost =
        (!table->address && driver.cuMemAlloc_v2(&table->address, TABLE_BYTES) != CUDA_SUCCESS) ||
        driver.cuMemsetD32Async(table->address, 0, sizeof(struct race_shadow) / sizeof(uint32_t),
                                context_own_stream(context)) != CUDA_SUCCESS;
    table->is_clearing = !table->is_lost;
    table->last_launch = 0;
}

// Starts to clear the table if it is new or its numbers have run out.
static bool is_being_cleared(const struct context *context, struct race_table *table, bool *is_new) {
    HOLD(LOCK_RACE_SHADOW);
    *is_new = !table->address;
    if (!table->is_lost && (*is_new || (table->last_launch == RACE_LAST_LAUNCH && table->users == 0)))
        start_clearing(context, table);
    return table->is_clearing;
}

// Without the table, a copy could make a race come out right and not report it. Other processes can hold up
// the clearing for long, so the wait is long wherever the program could not notice it.
static bool await_clearing(const struct context *context, bool is_new, bool may_hold) {
    uint64_t patience = is_new ? LONGEST_WAIT : 0;
    if (may_hold || context_becomes_idle(context, 0)) patience = LONGEST_UNNOTICED_WAIT;
    return context_await_own_stream(context, patience);
}

bool race_shadow_take(const struct context *context, bool may_hold, struct race_parameters *parameters) {
    struct race_table *table = &context->pools->races;
    bool is_new;
    bool was_cleared = is_being_cleared(context, table, &is_new) && await_clearing(context, is_new, may_hold);
    HOLD(LOCK_RACE_SHADOW);
    // Another thread would have had to use up every number meanwhile for this to be a later clearing.
    if (was_cleared) table->is_clearing = false;
    if (table->is_lost || table->is_clearing || table->last_launch == RACE_LAST_LAUNCH) return false;
    table->users++;
    parameters->shadow = table->address;
    parameters->launch = ++table->last_launch;
    return true;
}

void race_shadow_release(const struct context *context) {
    HOLD(LOCK_RACE_SHADOW);
    context->pools->races.users--;
}

static CUdeviceptr give_up(struct race_table *table) {
    HOLD(LOCK_RACE_SHADOW);
    if (table->is_lost || !table->address || table->users) return 0;
    table->is_lost = true;
    return table->address;
}

bool race_shadow_drain(const struct context *context) {
    if (!context || !context->pools || !context_becomes_idle(context, 0)) return false;
    HOLD(LOCK_STREAM_USE); // A free would ruin any capture, and this keeps one from beginning.
    CUdeviceptr address = streams_any_capturing() ? 0 : give_up(&context->pools->races);
    return address && driver.cuMemFree_v2(address) == CUDA_SUCCESS;
}
