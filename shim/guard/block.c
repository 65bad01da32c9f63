#include "guard/block.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/options.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/devices.h"

#include <stdatomic.h>

static struct range_map blocks;
static struct recycler recycler = {.record_size = sizeof(struct block)};
static struct recycler extras_recycler = {.record_size = sizeof(struct extras)};
static struct block_list due[MOST_DEVICES];
static _Atomic uint64_t devices_with_due;
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;

// Without peer access the driver may refuse to copy virtual memory between two devices.
static bool reaches_all_devices(CUdevice device) {
    int count = devices_visible();
    for (CUdevice other = 0; other < count; other++) {
        int reaches = other == device;
        if (!reaches) driver.cuDeviceCanAccessPeer(&reaches, other, device);
        if (!reaches) return false;
    }
    return count <= MOST_DEVICES;
}

// A guard cannot be taken off a live block, so guards must never hold much of the memory that is left.
static size_t budget_for(size_t memory, size_t available) {
    if (options.guard_budget) return options.guard_budget * MIB;
    return options.tensors ? smaller(memory / 10, available / 4) : smaller(memory / 50, available / 32);
}

struct device_guards *guards_of(CUdevice device) {
    static struct device_guards devices[MOST_DEVICES];
    struct device_guards *guards = &devices[(unsigned)device % MOST_DEVICES];
    if (guards->known) return guards;

    driver.cuDeviceTotalMem_v2(&guards->memory, device);
    CUmemAllocationProp pages = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    driver.cuMemGetAllocationGranularity(&guards->page, &pages, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    guards->known = true;
    guards->budget = budget_for(guards->memory, guards->memory);
    bool can_share =
        driver_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
    guards->can_rdma = driver_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
    guards->can_page = guards->page && can_share && reaches_all_devices(device) &&
                       driver_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
    return guards;
}

const struct device_guards *guards_before_allocating(const struct context *context, size_t size) {
    struct device_guards *guards = guards_of(context->device);
    size_t used = allocations_device_bytes() + guards->spent + size;
    size_t change = larger(used, guards->used_when_budgeted) - smaller(used, guards->used_when_budgeted);
    // Asking is slow. Arrays, modules and other processes take memory too, so it is also done now and then.
    if (change < larger(guards->budget / 4, MIB) && clock_now() - guards->budgeted_at < 2 * SECOND)
        return guards;
    size_t available;
    size_t total;
    USE_CONTEXT(context->handle);
    if (driver.cuMemGetInfo_v2(&available, &total) == CUDA_SUCCESS)
        guards->budget = budget_for(guards->memory, available - smaller(size, available) + guards->spent);
    guards->used_when_budgeted = used;
    guards->budgeted_at = clock_now();
    return guards;
}

struct block *block_new(bool with_extras) {
    struct extras *extras = with_extras ? recycler_take(&extras_recycler) : NULL;
    struct block *block = extras || !with_extras ? recycler_take(&recycler) : NULL;
    if (block) *block = (struct block){.extras = extras, .canary = CANARY_NONE};
    return block;
}

bool block_enter(struct block *block) {
    // A padded block can go without our seeing it, with the pool that it came from.
    for (struct block *stale; (stale = range_map_find(&blocks, block->extent));) block_leave(stale);
    lowest = smaller(lowest, block->extent.start);
    highest = larger(highest, range_end(block->extent));
    return range_map_insert(&blocks, block);
}

void block_leave(struct block *block) {
    if (block_at(block->extent.start) == block) range_map_remove(&blocks, block);
    block_set_canary(block, CANARY_NONE);
    block->life = BLOCK_GONE;
    block->users++;
    block_unuse(block);
}

void block_unuse(struct block *block) {
    if (--block->users || block->life != BLOCK_GONE) return;
    if (block->extras) recycler_give(&extras_recycler, block->extras);
    recycler_give(&recycler, block);
}

struct block *block_at(uintptr_t address) {
    return range_map_find(&blocks, range_at(address));
}

struct block *block_from(uintptr_t address) {
    return range_map_first_from(&blocks, address);
}

void blocks_visit(void (*visit)(void *block, void *state), void *state) {
    range_map_visit(&blocks, visit, state);
}

bool blocks_any(void) { return highest != 0; }

bool blocks_may_hold(uintptr_t address) { return address >= lowest && address < highest; }

void block_start_watching(struct block *block) {
    uint64_t launches = summary_counted(TALLY_LAUNCHES);
    block->intact_at = (struct checkpoint){launches, launches};
    block->damaged = false;
}

static _Atomic size_t unwritten_canaries;

static bool is_unwritten(enum canary_state canary) {
    return canary == CANARY_DUE || canary == CANARY_DUE_ON_USE;
}

bool blocks_any_canary_unwritten(void) { return unwritten_canaries > 0; }

void block_set_canary(struct block *block, enum canary_state canary) {
    ADD_UNDER_LOCK(unwritten_canaries, (size_t)(is_unwritten(canary) - is_unwritten(block->canary)));
    bool was_due = block->canary == CANARY_DUE;
    block->canary = canary;
    if (!was_due && canary != CANARY_DUE) return;
    struct block_list *list = blocks_due(device_index(block->context));
    if (was_due) TAILQ_REMOVE(list, block, in_due_list);
    if (canary == CANARY_DUE) TAILQ_INSERT_HEAD(list, block, in_due_list);
    uint64_t others = devices_with_due & ~device_bit(block->context);
    atomic_store_explicit(&devices_with_due, TAILQ_EMPTY(list) ? others : others | device_bit(block->context),
                          memory_order_relaxed);
}

struct block_list *blocks_due(unsigned device) {
    if (!due[device].tqh_last) TAILQ_INIT(&due[device]);
    return &due[device];
}

uint64_t blocks_due_near(const struct context *context) {
    return devices_with_due & (device_bit(context) | context_memory_owner(context)->peer_devices);
}
