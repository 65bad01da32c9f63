// The end of a guarded block's life: by a free, or with its context.
#include "guard/release.h"
#include "guard/allocator.h"
#include "guard/graph_pins.h"
#include "guard/tensors.h"

#include "base/lock.h"
#include "guard/canaries.h"
#include "guard/quarantine.h"
#include "real/driver.h"

#include <sched.h>

// Programs rely on the wait inside cuMemFree(), and a capture may forbid it. Freeing a token block
// gives us exactly that wait and those errors. The anchor keeps the token's page from being returned.
CUresult wait_as_free_does(struct context *context) {
    USE_CONTEXT(context->handle);
    CUdeviceptr token;
    if (!context->anchor && driver.cuMemAlloc_v2(&token, 1) == CUDA_SUCCESS) context->anchor = token;
    CUresult result = driver.cuMemAlloc_v2(&token, 1);
    if (result == CUDA_SUCCESS) return driver.cuMemFree_v2(token);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? driver.cuCtxSynchronize() : result;
}

// The live block that the call frees, now in use by the caller. Refuses a bad free of our pages.
static struct block *claim(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    HOLD(LOCK_GUARD);
    struct block *block = block_at(request->address);
    if (!block) return NULL;
    if (block->life != BLOCK_LIVE || block->user.start != request->address ||
        !memory_is_freed_by(block->kind, request->kind)) {
        if (block_is_paged(block) || block->life != BLOCK_LIVE) call_answer(call, CUDA_ERROR_INVALID_VALUE);
        return NULL;
    }
    if (block->kind == MEMORY_IMPORTED && block->extras->imports > 1) {
        block->extras->imports--;
        call_answer(call, CUDA_SUCCESS);
        return NULL;
    }
    block->users++;
    return block;
}

void block_end_life(struct block *block) {
    guards_of(block->context->device)->spent -= block_cost(block);
    if (block->pool) pool_padding_change(block->pool, -(ptrdiff_t)block_cost(block));
    if (block_is_paged(block))
        quarantine_admit(block);
    else
        block_leave(block);
}

// Another thread's job may be about to read the padding that the driver is going to unmap.
static void await_other_users(struct block *block) {
    for (uint64_t start = clock_now(); clock_now() - start < LONGEST_WAIT; sched_yield()) {
        canary_jobs_collect(true);
        HOLD(LOCK_GUARD);
        if (block->users == 1) return;
    }
}

static bool shelve(struct block *block) {
    HOLD(LOCK_GUARD);
    if (block->life != BLOCK_LIVE || block->kind != MEMORY_DEVICE || !block->extras ||
        !tensors_have_shelf(block->context))
        return false;
    if (!graph_pins_keep(block)) {
        if (block->extras->secret || block->extras->peers)
            return false; // Another process or device may still be using it.
        tensors_shelve(block);
    }
    block_unuse(block);
    return true;
}

static void end_unless_raced(struct block *block) {
    HOLD(LOCK_GUARD);
    // The quarantine unmaps only what nobody uses.
    if (block_is_paged(block)) block_unuse(block);
    if (block->life == BLOCK_LIVE) block_end_life(block);
}

static void unuse(struct block *block) {
    HOLD(LOCK_GUARD);
    block_unuse(block);
}

static void release(struct call *call, struct block *block) {
    bool in_stream = call->request.memory.kind == MEMORY_POOL;
    CUresult status =
        in_stream || block->kind == MEMORY_POOL ? CUDA_SUCCESS : wait_as_free_does(block->context);
    if (status != CUDA_SUCCESS) {
        call_answer(call, status);
        unuse(block);
        return;
    }
    canary_jobs_collect(true);
    canaries_sweep_block(block, in_stream ? call->stream : NULL, call_stack(call));
    bool paged = block_is_paged(block);
    end_unless_raced(block);
    if (paged) {
        call_answer(call, CUDA_SUCCESS);
        return;
    }
    // The driver frees a padded block itself.
    if (!in_stream) await_other_users(block);
    unuse(block);
}

void guard_release(struct call *call) {
    struct block *block =
        blocks_may_hold(call->request.memory.address) && !call->captured ? claim(call) : NULL;
    if (!block) return;
    struct context *context = block->context;
    if (!call->for_tensor || !shelve(block)) {
        release(call, block);
        return;
    }
    call->request.blocking = false;
    call_answer(call, CUDA_SUCCESS);
    tensors_tend(context);
}

bool guard_drain(void) {
    canary_jobs_collect(true);
    HOLD(LOCK_GUARD);
    return quarantine_drain();
}

struct orphans {
    const struct context *context;
    struct block_list list;
};

static void gather_orphan(void *record, void *state) {
    struct block *block = record;
    struct orphans *orphans = state;
    if (block->context != orphans->context) return;
    graph_pins_revive(block);
    if (block->life != BLOCK_LIVE) return;
    if (block->kind == MEMORY_POOL)
        block_set_canary(block, CANARY_NONE); // It outlives the context.
    else
        TAILQ_INSERT_TAIL(&orphans->list, block, in_age_order);
}

void guard_end_context(struct context *context) {

    HOLD(LOCK_GUARD);
    struct orphans orphans = {context, TAILQ_HEAD_INITIALIZER(orphans.list)};
    tensors_end_context(context);
    blocks_visit(gather_orphan, &orphans);
    for (struct block *block; (block = TAILQ_FIRST(&orphans.list));) {
        TAILQ_REMOVE(&orphans.list, block, in_age_order);
        block_end_life(block);
    }
    quarantine_drain();
}
