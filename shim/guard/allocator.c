#include "guard/allocator.h"

#include "base/lock.h"
#include "common/options.h"
#include "guard/canaries.h"
#include "guard/graph_pins.h"
#include "guard/native_copy.h"
#include "guard/padding_traps.h"
#include "guard/pages.h"
#include "guard/peers.h"
#include "guard/pools.h"
#include "guard/quarantine.h"
#include "guard/tensors.h"
#include "guard/trappable.h"
#include "real/driver.h"
#include "real/program_code.h"
#include "report/output.h"
#include "report/summary.h"
#include "state/budget.h"
#include "state/devices.h"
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

// One allocation that is being served.
struct allocating {
    struct call *call;
    struct context *context;
    size_t size, alignment;
    struct device_load load;
    CUmemoryPool pool;
    bool is_frameworks_pool;
};

static void go_live(struct block *block, enum memory_kind kind, struct range user, size_t cost) {
    static uint32_t serial;
    block->kind = kind;
    block->user = user;
    block->life = BLOCK_LIVE;
    block->serial = ++serial;
    block->cost = (uint32_t)cost;
    if (block->extras) block->extras->copied_before = block->extras->known.period = 0;
    if (block->extras) block->extras->syncs_memory_operations = block->extras->has_fingerprint = false;
    block_start_watching(block);
    block_set_canary(block, CANARY_DUE);
    guards_of(block->context->device)->spent += cost;
}

// ---- Paged blocks ----

static struct block *take_quarantined(const struct allocating *asked, size_t bytes) {
    struct block *block;
    {
        HOLD(LOCK_GUARD);
        block = quarantine_take(asked->context, bytes);
    }
    if (!block) return NULL;
    canaries_check_before_reuse(block, call_stack(asked->call), asked->load.patience);
    HOLD(LOCK_GUARD);
    block_set_canary(block, CANARY_NONE);
    if (!block->users) return block;
    quarantine_admit(block, true);
    return NULL;
}

// Mapping a page takes 0.1 ms, but a hundred times that while other processes keep the driver busy.
static uint64_t first_mapping, time_mapping, pages_mapped;

static bool mapping_takes_too_long(void) {
    enum { ALWAYS_MAPPED = 256 }; // So a small program's guards do not depend on what else is running.
    return !options.tensors && options.instrument != INSTRUMENT_ALL && pages_mapped > ALWAYS_MAPPED &&
           time_mapping > SECOND + (clock_now() - first_mapping) / 20;
}

static struct block *create(struct context *context, size_t bytes) {
    uint64_t start = clock_now();
    struct block *block = block_new(true);
    if (!block) return NULL;
    block->context = context;
    CUresult result = pages_create(block, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && quarantine_drain()) result = pages_create(block, bytes);
    const struct device_guards *guards = guards_of(context->device);
    uint64_t time = clock_now() - start;
    if (!first_mapping) first_mapping = start;
    if (bytes == guards->page) time_mapping += time;
    pages_mapped += bytes == guards->page;
    // After a free, this is the price of having unmapped that block.
    if (guards->has_freed && bytes <= LARGEST_REUSED && !options.tensors) budget_charge(time);
    if (result == CUDA_SUCCESS && block_enter(block)) return block;
    block_leave(block);
    return NULL;
}

// Makes a live block of `old`, or of fresh pages if that is NULL. If it holds the `wanted` bytes already, its
// `known` says so.
static struct block *place(const struct allocating *asked, struct block *old, size_t bytes,
                           CUdeviceptr native_copy, struct known_bytes wanted) {
    HOLD(LOCK_GUARD);
    struct block *block = old ? old : create(asked->context, bytes);
    if (!block) return NULL;
    struct range pages = block->extras->pages;
    pages_remove_slack(block);
    block->extras->borrowers = 0;
    peers_update(block);
    uintptr_t start = options.guard == GUARD_FRONT
                          ? pages.start
                          : range_end(pages) - round_up(asked->size, asked->alignment);
    bool is_unchanged = block->user.start == start && block->user.size == asked->size &&
                        block->extras->has_fingerprint && known_bytes_equal(block->extras->known, wanted);
    allocations_forget(pages);
    block->extras->native_copy = native_copy;
    go_live(block, MEMORY_DEVICE, (struct range){start, asked->size},
            native_copy ? bytes : bytes - asked->size);
    if (is_unchanged) {
        block->extras->known = wanted;
        block->extras->has_fingerprint = true;
    }
    return block;
}

// The bytes to map, or 0 if the block is to have no guard pages.
static size_t pages_within_budget(const struct allocating *asked) {
    struct sample_key line = {pages_within_budget, .site = call_stack(asked->call)};
    HOLD(LOCK_GUARD);
    const struct device_guards *guards = guards_before_allocating(asked->context, asked->size);
    if (!guards->can_page) {
        summary_caveat("not fully checked: device %d cannot have guard pages, so it has canaries only",
                       asked->context->device);
        return 0;
    }
    if (!pages_have_addresses()) {
        summary_caveat("not fully checked: under ulimit -v, some blocks have a canary but no guard pages");
        return 0;
    }
    size_t bytes = round_up(round_up(asked->size, asked->alignment), guards->page);
    size_t waste = bytes - asked->size;
    // A line's first blocks get their pages all the same, or an earlier loop would cost them their guards.
    if (bytes == guards->page && mapping_takes_too_long() && budget_is_repeat(line)) {
        summary_caveat(
            "not fully checked: mapping pages was slow, so some blocks have a canary but no guard pages");
        return 0;
    }
    // Three quarters of the budget go to pages, so that canaries can carry on from there.
    if (guards->spent + waste <= guards->budget / 4 * 3 || waste < PADDING_BYTES) return bytes;
    static atomic_flag announced = ATOMIC_FLAG_INIT;
    announce_once(&announced, "guard_budget is spent, so some blocks have a canary but no guard pages");
    return 0;
}

static struct device_guards snapshot_of_guards(const struct context *context) {
    HOLD(LOCK_GUARD);
    return *guards_of(context->device);
}

static void abandon(struct block *block) {
    HOLD(LOCK_GUARD);
    block->extras->native_copy = 0;
    block_end_life(block, true);
}

// False if that is not done in time.
static bool initialize(struct block *block, CUdeviceptr source, struct known_bytes known, uint64_t patience) {
    if (!canaries_initialize(block, source, patience)) return false;
    HOLD(LOCK_GUARD);
    block->extras->known = known;
    return true;
}

static uintptr_t allocate_paged(const struct allocating *asked) {
    size_t bytes = pages_within_budget(asked);
    if (!bytes) return 0;
    struct device_guards guards = snapshot_of_guards(asked->context);
    // A framework's pool would give a tensor stale bytes too.
    bool any_bytes_will_do = asked->call->for_tensor;
    CUdeviceptr native_copy = any_bytes_will_do ? 0 : native_copy_allocate(&guards, asked->size);
    CUdeviceptr source = guards.has_freed ? native_copy : 0;
    uint64_t patience = asked->load.patience;
    struct known_bytes wanted = known_bytes_of(native_copy, any_bytes_will_do ? 0 : asked->load.idle_in);

    bool can_clear = patience && bytes <= LARGEST_REUSED;
    struct block *old = any_bytes_will_do || can_clear ? take_quarantined(asked, bytes) : NULL;
    struct block *block = place(asked, old, bytes, native_copy, wanted);
    if (block && !any_bytes_will_do && patience && (old || source) && !block->extras->known.period &&
        !initialize(block, source, wanted, patience)) {
        abandon(block);
        block = place(asked, NULL, bytes, native_copy, wanted);
    }
    if (!block) native_copy_free(asked->context, native_copy, NULL);
    return block ? block->user.start : 0;
}

// ---- Padded blocks ----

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

struct padding {
    size_t bytes, cost;
};

// No bytes if the block is to have no guards at all.
static struct padding padding_within_budget(const struct allocating *asked) {
    enum memory_kind kind = asked->call->request.memory.kind;
    size_t size = asked->size;
    // With host pages to itself, a block can be protected without troubling its neighbours.
    size_t unit = memory_is_host_visible(kind) ? HOST_PAGE : NATIVE_ALIGNMENT;
    size_t bytes = round_up(size + smaller(larger(size, NATIVE_ALIGNMENT / 2), PADDING_BYTES), unit) - size;
    HOLD(LOCK_GUARD);
    const struct device_guards *guards =
        guards_before_allocating(asked->context, memory_is_host_visible(kind) ? 0 : size);
    // CUDA rounds a large block up to whole pages, so a few more bytes can take one more page.
    bool takes_page = kind == MEMORY_DEVICE && guards->page &&
                      round_up(size + bytes, guards->page) > round_up(size, guards->page);
    size_t cost = takes_page ? guards->page : bytes;
    // A pool's last tensor seldom reaches the end of its block, and frameworks fill the card.
    if (takes_page && asked->is_frameworks_pool) return (struct padding){0};
    // Only a block of ours can be cached, or allocated during a capture.
    if (guards->spent + cost <= guards->budget || asked->call->for_tensor)
        return (struct padding){bytes, cost};
    static atomic_flag announced = ATOMIC_FLAG_INIT;
    announce_once(&announced, "guard_budget is spent, so some blocks have no guards at all");
    return (struct padding){0};
}

static struct block *record_padded(const struct allocating *asked, uintptr_t start, struct padding padding) {
    HOLD(LOCK_GUARD);
    struct block *block = block_new(asked->call->for_tensor);
    if (!block) return NULL;
    block->context = asked->context;
    block->extent = (struct range){start, asked->size + padding.bytes};
    block->stream = queue_identity(asked->context, asked->call->stream);
    block->pool = asked->pool;
    block_enter(block);
    go_live(block, asked->call->request.memory.kind, (struct range){start, asked->size}, padding.cost);
    if (block->pool) pool_count_padding(block->pool, (ptrdiff_t)padding.bytes);
    if (memory_is_host_visible(block->kind)) block_set_canary(block, CANARY_NONE);
    return block;
}

// The padding goes after the block only, so that the program holds CUDA's own pointer.
static uintptr_t allocate_padded(const struct allocating *asked) {
    struct padding padding = padding_within_budget(asked);
    CUdeviceptr start = 0;
    if (!padding.bytes || allocate_natively(asked->call, asked->size + padding.bytes, &start) != CUDA_SUCCESS)
        return 0;
    struct block *block = record_padded(asked, start, padding);
    if (!block || !memory_is_host_visible(block->kind)) return start;
    canaries_write_on_host(block);
    // A trap splits the mapping that the block is in, so a line that allocates many sets only a few.
    if (padding.bytes >= HOST_PAGE &&
        !budget_is_repeat((struct sample_key){allocate_padded, .site = call_stack(asked->call)}) &&
        memory_can_be_trapped(block->kind) && faults_can_be_caught())
        padding_traps_set((struct range){start + asked->size, padding.bytes});
    return start;
}

// ---- Choosing ----

// Virtual memory differs from CUDA's own in ways that only another process, GPU or network card could see.
static const char *reason_for_plain_memory(void) {
    if (program_can(CAN_EXPORT_IPC)) return "can export IPC handles";
    if (program_can(CAN_HAND_MEMORY_ON)) return "can hand memory to MPI, a network card or other hardware";
    return devices_may_be_several() ? "can use several GPUs (CUDA_VISIBLE_DEVICES can leave it one)" : NULL;
}

static bool should_page(const struct allocating *asked) {
    if (asked->call->request.memory.kind != MEMORY_DEVICE || options.guard == GUARD_CANARY) return false;
    bool user_asks =
        asked->call->for_tensor || options.guard == GUARD_FRONT || options.align != NATIVE_ALIGNMENT;
    if (!user_asks && asked->is_frameworks_pool) return false; // Each of them can export its blocks.
    const char *reason = user_asks ? NULL : reason_for_plain_memory();
    if (!reason && program_can(CAN_MISTAKE_VIRTUAL_MEMORY))
        reason = "uses a UCX that takes virtual memory for the host's";
    if (reason)
        summary_caveat("not fully checked: the program %s, so its blocks have a canary but no guard pages",
                       reason);
    return !reason;
}

static uintptr_t allocate_fresh(const struct allocating *asked) {
    uintptr_t start = should_page(asked) ? allocate_paged(asked) : 0;
    return start ? start : allocate_padded(asked);
}

// Mapping and unmapping readable slack is slow. So a cached block keeps it, and goes by preference to a line
// whose tensors need it.
static uintptr_t reuse_tensor(struct context *context, size_t size, const struct stack *site) {
    HOLD(LOCK_GUARD);
    struct block *block = tensors_reuse(context, size, site->feeds_vendor);
    if (!block) return 0;
    graph_pins_note(block);
    return block->user.start;
}

static uintptr_t allocate_tensor(const struct allocating *asked) {
    uintptr_t start = reuse_tensor(asked->context, asked->size, call_stack(asked->call));
    if (start) return start;
    IGNORE_OTHER_CAPTURES();
    start = allocate_fresh(asked);
    if (!start && tensors_drain(asked->context)) start = allocate_fresh(asked);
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

void guard_allocate(struct call *call, struct context *context, struct device_load load) {
    const struct memory_request *request = &call->request.memory;
    if (options.guard == GUARD_OFF || context->fatal_status || request->size > LARGEST_GUARDED ||
        !can_be_guarded(call, context))
        return;
    if (canaries_own_stream_is_stuck(context)) load.patience = load.idle_in ? LONGEST_WAIT : 0;
    size_t pitch = round_up(request->size, NATIVE_ALIGNMENT);
    const struct framework *framework = request->kind == MEMORY_DEVICE ? framework_calling(call) : NULL;
    struct allocating asked = {call,
                               context,
                               request->size_out ? saturating_multiply(pitch, request->rows) : request->size,
                               request->size_out ? NATIVE_ALIGNMENT : options.align,
                               load,
                               request->kind == MEMORY_POOL ? pool_to_pad(call, context) : NULL,
                               framework && framework_note_allocation(framework, false)};
    if (asked.size == 0 || asked.size > LARGEST_GUARDED || (request->kind == MEMORY_POOL && !asked.pool) ||
        !context_load_resources(context))
        return;

    uintptr_t start = (call->for_tensor ? allocate_tensor : allocate_fresh)(&asked);
    if (!start) return;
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
    if (block) allocation->pool = block->pool;
    allocation->reserved = pages.size != 0;
    allocation->has_canary =
        block && block->kind != MEMORY_IMPORTED && block_memory(block).size > block->user.size;
    allocation->hidden_start = pages.size && pages.start != allocation->range.start;
    allocation->contents.seen_by_vendor = block && block->has_slack;
}
