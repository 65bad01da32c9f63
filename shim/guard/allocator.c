#include "guard/allocator.h"

#include "base/lock.h"
#include "common/options.h"
#include "device/device_job.h"
#include "guard/canaries.h"
#include "guard/graph_pins.h"
#include "guard/pages.h"
#include "guard/quarantine.h"
#include "guard/tensors.h"
#include "real/driver.h"
#include "report/output.h"
#include "report/summary.h"
#include "state/handles.h"

#include <stdatomic.h>

// cudaMalloc promises 256 and gives 512, which textures and pitched rows need.
enum { NATIVE_ALIGNMENT = 512 };
#define LARGEST_GUARDED ((size_t)1 << 46)

static void announce_once(atomic_flag *announced, const char *what) {
    if (atomic_flag_test_and_set(announced)) return;
    output_log("%s", what);
    summary_caveat("not fully checked: %s", what);
}

static void go_live(struct block *block, enum memory_kind kind, struct range user) {
    static uint32_t serial;
    block->kind = kind;
    block->user = user;
    block->life = BLOCK_LIVE;
    block->serial = ++serial;
    block->damaged = false;
    if (block->extras) block->extras->syncs_memory_operations = false;
    block_set_canary(block, CANARY_DUE);
    guards_of(block->context->device)->spent += block_cost(block);
}

// A stale pointer may have written to the poison, and this is the last chance to see that.
static struct block *reuse(struct context *context, size_t bytes, struct call *call) {
    struct block *block;
    {
        HOLD(LOCK_GUARD);
        block = quarantine_take(context, bytes);
        if (!block || block->canary != CANARY_WRITTEN) {
            if (block) block_set_canary(block, CANARY_NONE);
            return block;
        }
    }
    canaries_sweep_block(block, NULL, call_stack(call));
    HOLD(LOCK_GUARD);
    block_set_canary(block, CANARY_NONE);
    if (!block->users) return block;
    quarantine_admit(block);
    return NULL;
}

static struct block *create(struct context *context, size_t bytes) {
    struct block *block = block_new(true);
    if (!block) return NULL;
    block->context = context;
    CUresult result = pages_create(block, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && quarantine_drain()) result = pages_create(block, bytes);
    if (result == CUDA_SUCCESS && block_enter(block)) return block;
    block_leave(block);
    return NULL;
}

// The bytes to map, or 0 if the block is to have no guard pages.
static size_t pages_within_budget(const struct context *context, size_t size, size_t alignment) {
    HOLD(LOCK_GUARD);
    const struct device_guards *guards = guards_of(context->device);
    if (!guards->can_page) {
        summary_caveat("not fully checked: device %d cannot have guard pages, so it has canaries only",
                       context->device);
        return 0;
    }
    size_t bytes = round_up(round_up(size, alignment), guards->page);
    // Three quarters of the budget go to pages, so that canaries can carry on from there.
    if (guards->spent + (bytes - size) <= guards->budget / 4 * 3 || bytes - size < CANARY_BYTES) return bytes;
    static atomic_flag announced = ATOMIC_FLAG_INIT;
    announce_once(&announced, "guard_budget is spent, so some blocks have a canary but no guard pages");
    return 0;
}

static uintptr_t allocate_paged(struct call *call, struct context *context, size_t size, size_t alignment) {
    size_t bytes = pages_within_budget(context, size, alignment);
    if (!bytes) return 0;
    struct block *block = reuse(context, bytes, call);
    HOLD(LOCK_GUARD);
    if (!block) block = create(context, bytes);
    if (!block) return 0;
    pages_remove_slack(block);
    pages_set_peers(block, guards_of(context->device)->peers);
    uintptr_t start = options.guard == GUARD_FRONT
                          ? block->extras->pages.start
                          : range_end(block->extras->pages) - round_up(size, alignment);
    allocations_forget(block->extras->pages);
    go_live(block, MEMORY_DEVICE, (struct range){start, size});
    return start;
}

static CUresult allocate_natively(const struct call *call, size_t size, CUdeviceptr *address) {
    const struct memory_request *request = &call->request.memory;
    switch (request->kind) {
    case MEMORY_MANAGED: return driver.cuMemAllocManaged(address, size, request->flags);
    case MEMORY_PINNED: return driver.cuMemHostAlloc((void **)address, size, request->flags);
    case MEMORY_POOL:
        return request->pool ? driver.cuMemAllocFromPoolAsync(address, size, request->pool, call->stream)
                             : driver.cuMemAllocAsync(address, size, call->stream);
    default: return driver.cuMemAlloc_v2(address, size);
    }
}

static size_t padding_within_budget(const struct call *call, const struct context *context, size_t size) {
    // With host pages to itself, a block can be protected without troubling its neighbours.
    size_t unit = memory_is_host_visible(call->request.memory.kind) ? HOST_PAGE : NATIVE_ALIGNMENT;
    size_t padding = round_up(size + smaller(larger(size, NATIVE_ALIGNMENT / 2), CANARY_BYTES), unit) - size;
    HOLD(LOCK_GUARD);
    const struct device_guards *guards = guards_of(context->device);
    // Only a block of ours can be shelved, or allocated during a capture.
    if (guards->spent + padding <= guards->budget || call->for_tensor) return padding;
    static atomic_flag announced = ATOMIC_FLAG_INIT;
    announce_once(&announced, "guard_budget is spent, so some blocks have no guards at all");
    return 0;
}

static CUmemoryPool pool_of(uintptr_t address) {
    CUmemoryPool pool = NULL;
    driver.cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE},
                                  (void *[]){&pool}, address);
    return pool;
}

// The padding goes after the block only, so that the program holds CUDA's own pointer.
static uintptr_t allocate_padded(struct call *call, struct context *context, size_t size) {
    size_t padding = padding_within_budget(call, context, size);
    CUdeviceptr start = 0;
    if (!padding || allocate_natively(call, size + padding, &start) != CUDA_SUCCESS) return 0;
    HOLD(LOCK_GUARD);
    struct block *block = block_new(call->for_tensor);
    if (!block) return start;
    block->context = context;
    block->extent = (struct range){start, size + padding};
    block->stream = stream_identity(call->stream);
    block_enter(block);
    go_live(block, call->request.memory.kind, (struct range){start, size});
    if (block->kind == MEMORY_POOL) pool_padding_change(block->pool = pool_of(start), (ptrdiff_t)padding);
    return start;
}

static uintptr_t allocate_fresh(struct call *call, struct context *context, size_t size) {
    const struct memory_request *request = &call->request.memory;
    uintptr_t start = 0;
    if (request->kind == MEMORY_DEVICE && options.guard != GUARD_CANARY)
        start = allocate_paged(call, context, size, request->size_out ? NATIVE_ALIGNMENT : options.align);
    return start ? start : allocate_padded(call, context, size);
}

// Readable slack is slow to map and to unmap, so it stays with a block, which goes back to a line that needs
// it.
static uintptr_t reuse_tensor(struct context *context, size_t size, const struct stack *site) {
    HOLD(LOCK_GUARD);
    struct block *block = tensors_reuse(context, size, site->feeds_vendor);
    if (!block) return 0;
    graph_pins_note(block);
    return block->user.start;
}

static uintptr_t allocate_tensor(struct call *call, struct context *context, size_t size) {
    uintptr_t start = reuse_tensor(context, size, call_stack(call));
    if (start) return start;
    IGNORE_OTHER_CAPTURES();
    start = allocate_fresh(call, context, size);
    if (!start && tensors_drain(context)) start = allocate_fresh(call, context, size);
    HOLD(LOCK_GUARD);
    struct block *block = start ? block_at(start) : NULL;
    if (block) graph_pins_note(block);
    return start;
}

static bool can_be_guarded(const struct call *call, const struct context *context) {
    const struct memory_request *request = &call->request.memory;
    unsigned element = request->element_size;
    switch (request->kind) {
    case MEMORY_DEVICE:
        // A capture may forbid this call, and only the driver knows.
        return (call->for_tensor || !streams_any_capturing()) &&
               (!request->size_out || element == 4 || element == 8 || element == 16);
    case MEMORY_MANAGED:
        return driver_attribute(context->device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    case MEMORY_PINNED: return !(request->flags & CU_MEMHOSTALLOC_WRITECOMBINED);
    case MEMORY_POOL: return !call->captured;
    default: return false;
    }
}

void guard_allocate(struct call *call, struct context *context) {
    const struct memory_request *request = &call->request.memory;
    if (options.guard == GUARD_OFF || context->fatal_status || request->size > LARGEST_GUARDED ||
        !can_be_guarded(call, context))
        return;
    size_t pitch = round_up(request->size, NATIVE_ALIGNMENT);
    size_t size = request->size_out ? saturating_multiply(pitch, request->rows) : request->size;
    if (size == 0 || size > LARGEST_GUARDED || !context_load_resources(context)) return;

    uintptr_t start = (call->for_tensor ? allocate_tensor : allocate_fresh)(call, context, size);
    if (!start) return;
    // Later, the program might free it in a stream that does not wait for its canary to be written.
    if (request->kind == MEMORY_POOL)
        canaries_write(&(struct launch){.context = context, .stream = call->stream});
    *(uintptr_t *)request->out = start;
    if (request->size_out) *request->size_out = pitch;
    call_answer(call, CUDA_SUCCESS);
}

struct range guard_block_near(uintptr_t address) {
    if (!blocks_may_hold(address)) return (struct range){0};
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(address);
    return block ? block->user : (struct range){0};
}

void guard_describe(struct allocation *allocation) {
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(allocation->range.start);
    struct range pages = block && block_is_paged(block) ? block->extras->pages : (struct range){0};
    allocation->reserved = pages.size != 0;
    allocation->has_canary = pages.size != allocation->range.size;
    allocation->hidden_start = pages.size && pages.start != allocation->range.start;
    allocation->contents.seen_by_vendor = block && block->has_slack;
}
