#include "guard/reclaim.h"

#include "base/lock.h"
#include "device/device_job.h"
#include "guard/pages.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/handles.h"

#include <stdatomic.h>

static atomic_bool reclaiming;

// Another process, device or network card would go on using the old memory.
static bool can_move(const struct block *block, const struct context *context) {
    struct allocation allocation;
    size_t page = guards_of(context->device)->page;
    return block->context == context && block->life == BLOCK_LIVE && block->kind == MEMORY_DEVICE &&
           block_is_paged(block) && block->extras->pages.size == page && block->user.size <= page / 2 &&
           !block->extras->is_on_host && !block->extras->secret && !block->extras->peers &&
           allocations_find_block(block->user.start, &allocation) && !allocation.contents.handed_on;
}

struct reclaim {
    struct context *context;
    size_t movable, moved;
};

static void count_movable(void *record, void *state) {
    const struct block *block = record;
    struct reclaim *reclaim = state;
    if (can_move(block, reclaim->context)) reclaim->movable += block->extras->pages.size;
}

static void move(void *record, void *state) {
    struct block *block = record;
    struct reclaim *reclaim = state;
    if (!can_move(block, reclaim->context) || !pages_move_to_host(block, context_own_stream(block->context)))
        return;
    reclaim->moved++;
    guards_of(block->context->device)->spent -= block->cost;
    block->cost = 0;
}

bool reclaim_small_pages(struct context *context, size_t wanted) {
    struct reclaim reclaim = {context};
    size_t available = 0;
    size_t total;
    USE_CONTEXT(context->handle);
    HOLD(LOCK_GUARD);
    blocks_visit(count_movable, &reclaim);
    driver.cuMemGetInfo_v2(&available, &total);
    if (!reclaim.movable || wanted > available + reclaim.movable) return false;

    reclaiming = true;
    sleep_for(10 * MILLISECOND); // For calls that other threads had already begun.
    if (!streams_any_capturing() && driver.cuCtxSynchronize() == CUDA_SUCCESS) blocks_visit(move, &reclaim);
    reclaiming = false;
    if (reclaim.moved)
        summary_caveat("device memory ran out, so small guarded blocks were moved to host memory, where they "
                       "are slower");
    return reclaim.moved;
}

void reclaim_await(void) {
    if (!reclaiming) return;
    HOLD(LOCK_GUARD);
}
