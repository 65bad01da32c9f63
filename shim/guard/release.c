#include "guard/release.h"

#include "base/lock.h"
#include "common/options.h"
#include "guard/canaries.h"
#include "guard/graph_pins.h"
#include "guard/native_copy.h"
#include "guard/quarantine.h"
#include "guard/tensors.h"
#include "state/budget.h"

#include <sched.h>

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

// Another thread's job may be about to read the padding that the driver is going to unmap.
static void await_other_users(struct block *block) {
    for (uint64_t start = clock_now(); clock_now() - start < LONGEST_WAIT; sched_yield()) {
        canary_jobs_collect(true);
        HOLD(LOCK_GUARD);
        if (block->users == 1) return;
    }
}

static bool cache_tensor(struct block *block) {
    HOLD(LOCK_GUARD);
    if (block->life != BLOCK_LIVE || block->kind != MEMORY_DEVICE || !block->extras ||
        !tensors_have_cache(block->context))
        return false;
    if (!graph_pins_keep(block)) {
        if (block->extras->secret || block->extras->peers)
            return false; // Another process or device may still be using it.
        tensors_cache(block);
    }
    block_unuse(block);
    return true;
}

static void unuse(struct block *block) {
    HOLD(LOCK_GUARD);
    block_unuse(block);
}

// Another thread may have freed the block too. Returns the native copy, which is now the caller's.
static CUdeviceptr end_paged(struct block *block, bool stays_mapped) {
    HOLD(LOCK_GUARD);
    CUdeviceptr native_copy = block->extras->native_copy;
    block->extras->native_copy = 0;
    block_unuse(block); // The quarantine unmaps only what nobody uses.
    if (block->life == BLOCK_LIVE) block_end_life(block, stays_mapped);
    return native_copy;
}

// Unmapping a block and mapping its successor take as long as fifty launches. So a line that keeps freeing
// gets only the first part of the budget.
static bool can_afford_unmapping(const struct stack *site) {
    return !budget_is_repeat((struct sample_key){can_afford_unmapping, .site = site}) ||
           budget_spare() > options.budget * SECOND / 2;
}

static void release_paged(struct call *call, struct block *block, struct block_end end) {
    bool is_small = block->extras->pages.size <= LARGEST_REUSED;
    bool stays_mapped = is_small && !can_afford_unmapping(end.at);
    end.takes_fingerprint = stays_mapped && !end.stream && block->kind == MEMORY_DEVICE;
    struct context *context = block->context;
    canaries_check_at_free(block, end);
    uint64_t start = clock_now();
    CUdeviceptr native_copy = end_paged(block, stays_mapped);
    if (is_small && !stays_mapped) budget_charge(clock_now() - start);
    native_copy_free(context, native_copy, end.stream);
    call_answer(call, CUDA_SUCCESS);
}

// The driver frees the memory itself, once we have returned.
static void release_padded(struct block *block, struct block_end end, bool may_check) {
    if (may_check) canaries_check_at_free(block, end);
    {
        HOLD(LOCK_GUARD);
        if (block->life == BLOCK_LIVE) block_end_life(block, false);
    }
    if (!end.stream) await_other_users(block);
    unuse(block);
}

static void release(struct call *call, struct block *block, struct unnoticed unnoticed) {
    bool in_stream = call->request.memory.kind == MEMORY_POOL;
    bool waits = !in_stream && block->kind != MEMORY_POOL;
    CUresult status = waits ? wait_as_free_does(block->context) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS) {
        call_answer(call, status);
        unuse(block);
        return;
    }
    canary_jobs_collect(true);
    struct block_end end = {call_stack(call), in_stream ? call->stream : NULL};
    if (block_is_paged(block))
        release_paged(call, block, end);
    else
        release_padded(block, end, in_stream ? unnoticed.may_use_stream : waits || unnoticed.may_wait);
}

void guard_release(struct call *call, struct unnoticed unnoticed) {
    struct block *block =
        blocks_may_hold(call->request.memory.address) && !call->captured ? claim(call) : NULL;
    if (!block) return;
    struct context *context = block->context;
    if (!call->for_tensor || !cache_tensor(block)) {
        release(call, block, unnoticed);
        return;
    }
    call->request.blocking = false;
    call_answer(call, CUDA_SUCCESS);
    tensors_poll(context);
}

bool guard_drain(void) {
    canary_jobs_collect(true);
    HOLD(LOCK_GUARD);
    return quarantine_drain();
}

struct ending {
    const struct context *context;
    struct block_list list;
};

static void gather_live_block(void *record, void *state) {
    struct block *block = record;
    struct ending *ending = state;
    if (block->context != ending->context) return;
    graph_pins_end_context(block);
    if (block->life != BLOCK_LIVE) return;
    if (block->kind == MEMORY_POOL)
        block_set_canary(block, CANARY_NONE); // It outlives the context.
    else
        TAILQ_INSERT_TAIL(&ending->list, block, in_age_order);
}

void guard_end_context(struct context *context) {
    HOLD(LOCK_GUARD);
    struct ending ending = {context, TAILQ_HEAD_INITIALIZER(ending.list)};
    tensors_end_context(context);
    blocks_visit(gather_live_block, &ending);
    for (struct block *block; (block = TAILQ_FIRST(&ending.list));) {
        TAILQ_REMOVE(&ending.list, block, in_age_order);
        block_end_life(block, false);
    }
    quarantine_drain();
}
