#include "guard/emulate.h"

#include "base/lock.h"
#include "device/device_job.h"
#include "guard/pages.h"
#include "guard/peers.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/devices.h"
#include "state/handles.h"

#include <stdatomic.h>

static bool is_programs(const struct block *block, uintptr_t address) {
    return block->life == BLOCK_LIVE && range_holds(block->user, address);
}

// The driver refuses a copy that leaves its allocation, but knows only our pages or our padded size.
static bool admits(const struct call *call, const struct transfer *transfer) {
    const struct operand *operands[] = {&transfer->to, &transfer->from};
    HOLD(LOCK_GUARD);
    FOR_EACH_ITEM (operand, operands) {
        struct range extent = transfer_extent(transfer, *operand);
        struct block *block = operand_is_address(*operand) && extent.size ? block_at(extent.start) : NULL;
        if (!block) continue;
        if (!is_programs(block, extent.start) || range_end(extent) > range_end(block->user)) return false;
        if (call->request.blocking && block_is_paged(block))
            block->extras->copied_before = summary_counted(TALLY_LAUNCHES) + 1;
    }
    return true;
}

static void make_wait(const struct context *waiter, const struct context *awaited) {
    CUevent event;
    USE_CONTEXT(awaited->handle);
    if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return;
    if (driver.cuEventRecord(event, CU_STREAM_LEGACY) == CUDA_SUCCESS) {
        bool pushed = driver_enter_context(waiter->handle);
        driver.cuStreamWaitEvent(CU_STREAM_LEGACY, event, 0);
        driver_leave_context(&pushed);
    }
    driver.cuEventDestroy_v2(event);
}

static bool is_paged(const struct operand *operand) {
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(operand->address);
    return block && block_is_paged(block);
}

// A copy in stream 0 from one context's memory to another's is ordered with stream 0 of both. The driver
// finds them by the addresses, and virtual memory belongs to no context.
static void order_with_owners(const struct call *call, const struct transfer *transfer, bool is_queued) {
    if (call->stream != CU_STREAM_LEGACY || !contexts_newest()->next || streams_any_capturing()) return;
    const struct context *current = context_memory_owner(context_current());
    const struct context *owners[] = {owner_on_device(&transfer->to), owner_on_device(&transfer->from)};
    if (!current || !owners[0] || !owners[1] || owners[0] == owners[1] ||
        !(is_paged(&transfer->to) || is_paged(&transfer->from)))
        return;
    FOR_EACH_ITEM (owner, owners) {
        if (*owner != current) make_wait(is_queued ? *owner : current, is_queued ? current : *owner);
    }
}

void emulate_transfer(struct call *call) {
    struct transfer transfer;
    for (size_t i = 0; !call->answered && transfer_at(&call->request.transfer, i, &transfer); i++) {
        if (!blocks_may_hold(transfer.to.address) && !blocks_may_hold(transfer.from.address)) continue;
        if (!admits(call, &transfer)) {
            call_answer(call, CUDA_ERROR_INVALID_VALUE);
            return;
        }
        peers_lend(call, &transfer);
        order_with_owners(call, &transfer, false);
    }
}

static atomic_bool any_block_syncs;

static bool syncs_memory_operations(const struct operand *operand) {
    HOLD(LOCK_GUARD);
    const struct block *block = operand_is_address(operand) ? block_at(operand->address) : NULL;
    return block && block_is_paged(block) && block->extras->syncs_memory_operations;
}

bool emulate_is_synchronous(const struct transfer *transfer) {
    return any_block_syncs &&
           (syncs_memory_operations(&transfer->to) || syncs_memory_operations(&transfer->from));
}

void emulate_end_of_transfer(struct call *call) {
    struct transfer transfer;
    peers_follow_copies(call);
    if (call->status != CUDA_SUCCESS || call->captured || !blocks_any() ||
        !transfer_at(&call->request.transfer, 0, &transfer))
        return;
    order_with_owners(call, &transfer, true);
    if (call->request.blocking && emulate_is_synchronous(&transfer))
        call->status = (int)driver.cuStreamSynchronize(call->stream);
}

void emulate_range(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(request->address);
    if (!block) return;
    bool found = is_programs(block, request->address);
    if (found && request->out) *(CUdeviceptr *)request->out = block->user.start;
    if (found && request->size_out) *request->size_out = block->user.size;
    call_answer(call, found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
}

// NCCL and UCX ask this to learn whether a buffer is virtual memory.
void emulate_backing(struct call *call) {
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(call->request.memory.address);
    if (block && block_is_paged(block)) call_answer(call, CUDA_ERROR_INVALID_VALUE);
}

// Returns the block's context, or NULL unless it is a paged block.
static const struct context *set_sync_flag(uintptr_t address, bool value, uint64_t *copied_before) {
    HOLD(LOCK_GUARD);
    struct block *block = block_at(address);
    if (!block || !block_is_paged(block) || !is_programs(block, address)) return NULL;
    *copied_before = value && !block->extras->syncs_memory_operations ? block->extras->copied_before : 0;
    block->extras->syncs_memory_operations = value;
    any_block_syncs = true;
    return block->context;
}

static bool default_stream_is_idle(const void *unused) {
    (void)unused;
    return driver.cuStreamQuery(CU_STREAM_LEGACY) != CUDA_ERROR_NOT_READY;
}

// Virtual memory has no SYNC_MEMOPS, so we keep the flag and do its waiting. Setting it waits for the
// blocking copies that returned early. A kernel behind them may be waiting for the host, so that wait is then
// bounded.
void emulate_attribute_change(struct call *call) {
    const struct attribute_request *request = &call->request.attributes;
    if (!*request->values || *request->names != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS) return;
    uint64_t copied_before;
    const struct context *context =
        set_sync_flag(request->address, *(const unsigned *)*request->values, &copied_before);
    if (!context) return;
    USE_CONTEXT(context->handle);
    if (copied_before && !streams_any_capturing())
        context_await(context, copied_before > summary_counted(TALLY_LAUNCHES) ? UINT64_MAX : LONGEST_WAIT,
                      default_stream_is_idle, NULL);
    call_answer(call, CUDA_SUCCESS);
}

static void correct_attribute(const struct block *block, CUpointer_attribute name, void *value) {
    if (name == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *(CUdeviceptr *)value = block->user.start;
    if (name == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *(size_t *)value = block->user.size;
    if (!block_is_paged(block)) return;
    // The driver has filled the rest of each flag's bytes with zeros.
    switch (name) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)value = CU_MEMORYTYPE_DEVICE; break;
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)value = block->context->handle; break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)value = block->serial | 1ULL << 48; break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *(bool *)value = block->extras->syncs_memory_operations; break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(bool *)value = block->kind == MEMORY_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: *(bool *)value = false; break;
    default: break;
    }
}

void emulate_attributes(struct call *call) {
    const struct attribute_request *request = &call->request.attributes;
    if (!blocks_may_hold(request->address) || call->status != CUDA_SUCCESS) return;
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(request->address);
    if (!block) return;
    if (is_programs(block, request->address)) {
        for (unsigned i = 0; i < request->count; i++)
            correct_attribute(block, request->names[i], request->values[i]);
    } else if (call->request.probe) {
        call->status = CUDA_ERROR_INVALID_VALUE;
    } else {
        // Natively the address means nothing, like this one.
        static const char unknown_to_cuda;
        driver.cuPointerGetAttributes(request->count, (CUpointer_attribute *)request->names,
                                      (void **)request->values, (uintptr_t)&unknown_to_cuda);
        for (unsigned i = 0; i < request->count; i++)
            if (request->names[i] == CU_POINTER_ATTRIBUTE_HOST_POINTER)
                *(uintptr_t *)request->values[i] = request->address;
    }
}

// The driver takes only the whole block, which 0 stands for, and it knows the padded size.
void emulate_attach(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(request->address);
    if (block && block->user.start == request->address && *request->size_out == block->user.size)
        *request->size_out = 0;
}

static void add_slack(void *record, void *state) {
    (void)state;
    struct block *block = record;
    if (block && block->life == BLOCK_LIVE && block_is_paged(block)) pages_add_slack(block);
}

static void note_vendor(struct allocation *allocation, const void *unused) {
    (void)unused;
    allocation->contents.seen_by_vendor = true;
    ((struct stack *)allocation->allocated_at)->feeds_vendor = true;
}

void allow_vendor_overreads_of(uintptr_t address) {
    IGNORE_OTHER_CAPTURES();
    HOLD(LOCK_GUARD);
    add_slack(block_at(address), NULL);
}

void allow_vendor_overreads_of_all(void) {
    IGNORE_OTHER_CAPTURES();
    HOLD(LOCK_GUARD);
    blocks_visit(add_slack, NULL);
}

void allow_vendor_overreads(const struct launch *launch) {
    if (!launch->kernel || launch->kernel->layout_is_unknown) allow_vendor_overreads_of_all();
    for (size_t i = 0; i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        if (reference->seen_by_vendor && launch->reference_count < MOST_REFERENCES) continue;
        struct allocation allocation;
        bool indirect = launch->reference_count == MOST_REFERENCES ||
                        (allocations_find(reference->block.start, &allocation) &&
                         allocations_find(allocation.contents.stored_address, &allocation));
        // A batched call gets a table of pointers, and so may reach any block.
        if (indirect) allow_vendor_overreads_of_all();
        allow_vendor_overreads_of(reference->block.start);
        allocations_update(reference->block.start, note_vendor, NULL);
    }
}
