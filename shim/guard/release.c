#include "guard/release.h"

#include "base/lock.h"
#include "common/options.h"
#include "guard/canaries.h"
#include "guard/graph_pins.h"
#include "guard/native_copy.h"
#include "guard/quarantine.h"
#include "guard/tensors.h"
#include "real/driver.h"
#include "state/budget.h"
#include "state/handles.h"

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
static bool await_other_users(struct block *block) {
    for (uint64_t start = clock_now(); clock_now() - start < LONGEST_WAIT; sched_yield()) {
        canary_jobs_collect(true);
        HOLD(LOCK_GUARD);
        if (block->users == 1) return true;
    }
    return false;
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

static CUdeviceptr take_native_copy(struct block *block) {
    HOLD(LOCK_GUARD);
    CUdeviceptr native_copy = block->extras->native_copy;
    block->extras->native_copy = 0;
    return native_copy;
}

// Another thread may have freed the block too.
static void end_paged(struct block *block, bool stays_mapped) {
    HOLD(LOCK_GUARD);
    block_unuse(block); // The quarantine unmaps only what nobody uses.
    if (block->life == BLOCK_LIVE) block_end_life(block, stays_mapped);
}

// Unmapping a block and mapping its successor take as long as fifty launches. So a line that keeps freeing
// gets only the first part of the budget.
static bool can_afford_unmapping(const struct stack *site) {
    return !budget_is_repeat((struct sample_key){can_afford_unmapping, .site = site}) ||
           budget_spare() > options.budget * SECOND / 2;
}

static void forget_fingerprint(struct block *block) {
    HOLD(LOCK_GUARD);
    block->extras->has_fingerprint = false;
}

static void release_paged(struct call *call, struct block *block, struct block_end end) {
    if (!end.is_untouched) forget_fingerprint(block);
    bool is_small = block->extras->pages.size <= LARGEST_REUSED;
    end.stays_mapped = is_small && !can_afford_unmapping(end.at);
    struct context *context = block->context;
    canaries_check_at_free(block, end);
    CUdeviceptr native_copy = take_native_copy(block);
    uint64_t start = is_small && !end.stays_mapped ? clock_now() : 0;
    end_paged(block, end.stays_mapped);
    if (start) budget_charge(clock_now() - start);
    native_copy_free(context, native_copy, end.stream);
    call_answer(call, CUDA_SUCCESS);
}

// The driver's free need not wait for our job in another context, so such a block is freed later.
static struct block_list deferred = TAILQ_HEAD_INITIALIZER(deferred); // Under LOCK_GUARD.

static void defer(struct call *call, struct block *block) {
    HOLD(LOCK_GUARD);
    TAILQ_INSERT_TAIL(&deferred, block, in_age_order);
    call_answer(call, CUDA_SUCCESS);
}

static struct block *take_deferred(void) {
    struct block *block;
    HOLD(LOCK_GUARD);
    TAILQ_FOREACH(block, &deferred, in_age_order) {
        if (block->users > 1) continue;
        TAILQ_REMOVE(&deferred, block, in_age_order);
        break;
    }
    return block;
}

static bool free_deferred(void) {
    bool any = false;
    for (struct block *block; !streams_any_capturing() && (block = take_deferred()); unuse(block)) {
        if (block->context->ended) continue;
        USE_CONTEXT(block->context->handle);
        uintptr_t start = block->user.start;
        any |= !(block->kind == MEMORY_PINNED ? driver.cuMemFreeHost((void *)start)
                                              : driver.cuMemFree_v2(start));
    }
    return any;
}

// The driver frees the memory itself, once we have returned.
static void release_padded(struct call *call, struct block *block, struct block_end end, bool may_check) {
    if (may_check) canaries_check_at_free(block, end);
    {
        HOLD(LOCK_GUARD);
        if (block->life == BLOCK_LIVE) block_end_life(block, false);
    }
    if (!end.stream && !await_other_users(block) && block->used_by_peer)
        defer(call, block);
    else
        unuse(block);
}

// Whether a free waits for peers is not documented. Unmapping under their kernels would be certain harm.
static CUresult wait_for_users(struct block *block, bool is_untouched, bool may_hold_lock) {
    // Nothing needs copying to it, so its own free can be the wait.
    CUdeviceptr native_copy = is_untouched ? take_native_copy(block) : 0;
    CUresult status = native_copy     ? native_copy_free(block->context, native_copy, NULL)
                      : may_hold_lock ? wait_as_free_does_when_idle(block->context)
                                      : wait_as_free_does(block->context);
    uint64_t peers = block_is_paged(block) ? block->extras->peers : 0;
    for (const struct context *peer = contexts_newest(); peers && peer && !status; peer = peer->next)
        if (!peer->ended && (peers & device_bit(peer))) status = wait_as_free_does(peer);
    return status;
}

static void release(struct call *call, struct block *block, struct unnoticed unnoticed) {
    bool in_stream = call->request.memory.kind == MEMORY_POOL;
    bool waits = !in_stream && block->kind != MEMORY_POOL;
    bool is_untouched = waits && block_is_paged(block) && known_bytes_are_current(block->extras->known);
    CUresult status = waits ? wait_for_users(block, is_untouched, unnoticed.may_hold_lock) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS) {
        call_answer(call, status);
        unuse(block);
        return;
    }
    canary_jobs_collect(true);
    struct block_end end = {call_stack(call), in_stream ? call->stream : NULL, .is_untouched = is_untouched,
                            .patience = waits ? LONGEST_IDLE_WAIT : LONGEST_WAIT};
    if (block_is_paged(block))
        release_paged(call, block, end);
    else
        release_padded(call, block, end, in_stream ? unnoticed.may_use_stream : waits || unnoticed.may_wait);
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
    bool freed_any = free_deferred();
    HOLD(LOCK_GUARD);
    return quarantine_drain() || freed_any;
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

static void gather_padded_block(void *record, void *list) {
    struct block *block = record;
    if (block->life == BLOCK_LIVE && !block_is_paged(block))
        TAILQ_INSERT_TAIL((struct block_list *)list, block, in_age_order);
}

static void end_lives(struct block_list *list) {
    for (struct block *block; (block = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, block, in_age_order);
        block_end_life(block, false);
    }
}

void guard_forget_padded(void) {
    HOLD(LOCK_GUARD);
    struct block_list padded = TAILQ_HEAD_INITIALIZER(padded);
    blocks_visit(gather_padded_block, &padded);
    end_lives(&padded);
}

void guard_end_context(struct context *context) {
    HOLD(LOCK_GUARD);
    struct ending ending = {context, TAILQ_HEAD_INITIALIZER(ending.list)};
    tensors_end_context(context);
    blocks_visit(gather_live_block, &ending);
    end_lives(&ending.list);
    quarantine_drain();
}
