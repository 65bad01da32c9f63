// With tensors=1, PyTorch's pool still serves each tensor, and so keeps its statistics, limits and errors.
// But the tensor's data goes into a guarded block, and its place in the pool lies unused.
#include "base/arena.h"
#include "base/lock.h"
#include "common/options.h"
#include "guard/block.h"
#include "guard/reclaim.h"
#include "hooks/families.h"
#include "launch/pending.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/handles.h"

// All under LOCK_GUARD.
struct guarded_tensor {
    struct range range;
    uintptr_t place_in_pool;
    size_t cost;
    CUdevice device;
};
static struct range_map guarded;
static struct recycler recycler = {.record_size = sizeof(struct guarded_tensor)};
static size_t spent[MOST_DEVICES];

static PER_THREAD bool next_stays_in_pool;

bool hooks_leave_guard(uintptr_t address) {
    HOLD(LOCK_GUARD);
    return next_stays_in_pool = range_map_find(&guarded, range_at(address)) != NULL;
}

// A graph needs its tensors in its own pool, and a program's own allocator has its reasons.
static struct context *context_to_guard_in(uintptr_t place_in_pool) {
    struct allocation block;
    bool stays = next_stays_in_pool;
    next_stays_in_pool = false;
    if (stays || process_state.inherited || streams_any_capturing() ||
        !allocations_find_block(place_in_pool, &block) || !block.by_library || block.stays_whole ||
        (block.kind != MEMORY_DEVICE && block.kind != MEMORY_MAPPED))
        return NULL;
    return block.context == context_current() ? block.context : NULL;
}

// The whole block is a cost, as the pool has the tensor's bytes too. 0 if the budget has no room for it.
static size_t cost_within_budget(const struct context *context, size_t size) {
    HOLD(LOCK_GUARD);
    const struct device_guards *guards = guards_before_allocating(context, 0);
    size_t cost =
        options.guard == GUARD_CANARY || !guards->page ? size + PADDING_BYTES : round_up(size, guards->page);
    return spent[(unsigned)context->device % MOST_DEVICES] + cost <= guards->budget ? cost : 0;
}

static void remember(struct guarded_tensor tensor) {
    HOLD(LOCK_GUARD);
    struct guarded_tensor *record = recycler_take(&recycler);
    if (!record) return;
    *record = tensor;
    range_map_insert(&guarded, record);
    spent[(unsigned)tensor.device % MOST_DEVICES] += tensor.cost;
}

static uintptr_t forget(uintptr_t address) {
    HOLD(LOCK_GUARD);
    struct guarded_tensor *record = range_map_find(&guarded, range_at(address));
    if (!record) return 0;
    struct guarded_tensor tensor = *record;
    range_map_remove(&guarded, record);
    recycler_give(&recycler, record);
    spent[(unsigned)tensor.device % MOST_DEVICES] -= tensor.cost;
    return tensor.place_in_pool;
}

// These stand for the calls that a framework with no pool would make.
static const struct call_info allocation_call = {"cuMemAlloc", LAYER_DRIVER};
static const struct call_info release_call = {"cuMemFree", LAYER_DRIVER};

uintptr_t hooks_guard_tensor(uintptr_t place_in_pool, size_t size, const uintptr_t *return_slot) {
    struct context *context = context_to_guard_in(place_in_pool);
    size_t cost = context ? cost_within_budget(context, size) : 0;
    if (context && !cost)
        summary_caveat("not fully checked: guard_budget is spent, so some tensors have no guard pages");
    if (!cost) return 0;
    uintptr_t address = 0;
    struct call call = {&allocation_call,
                        {ALLOCATE, .memory = {MEMORY_DEVICE, &address, .size = size}},
                        .return_slot = return_slot,
                        .for_tensor = true,
                        .has_brief_stack = true};
    reclaim_await();
    before_allocate(&call);
    if (!call.answered) return 0;
    after_allocate(&call);
    remember((struct guarded_tensor){{address, size}, place_in_pool, cost, context->device});
    return address;
}

uintptr_t hooks_free_guarded_tensor(uintptr_t address, const uintptr_t *return_slot) {
    uintptr_t place_in_pool = forget(address);
    if (process_state.inherited) return place_in_pool;
    struct call call = {&release_call,
                        {RELEASE, .blocking = true, .memory = {MEMORY_DEVICE, .address = address}},
                        .return_slot = return_slot,
                        .for_tensor = true,
                        .has_brief_stack = true,
                        .pending_before = pending_position()};
    reclaim_await();
    before_release(&call);
    if (!call.answered) call.status = (int)driver.cuMemFree_v2(address);
    after_release(&call);
    return place_in_pool;
}
