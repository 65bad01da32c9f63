#include "guard/emulate.h"

#include "base/lock.h"
#include "guard/pages.h"
#include "real/driver.h"

static bool is_programs(const struct block *block, uintptr_t address) {
    return block->life == BLOCK_LIVE && range_holds(block->user, address);
}

static uint64_t device_bit(const struct context *context) {
    return context ? (uint64_t)1 << context->device : 0;
}

// The driver refuses a copy that leaves its allocation, but knows only our pages or our padded size.
static bool admits(const struct transfer *transfer) {
    const struct operand *operands[] = {&transfer->to, &transfer->from};
    struct block *blocks[2] = {NULL, NULL};
    if (!blocks_may_hold(transfer->to.address) && !blocks_may_hold(transfer->from.address)) return true;
    uint64_t devices = device_bit(context_current());
    HOLD(LOCK_GUARD);
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        struct range extent = transfer_extent(transfer, operands[i]);
        struct block *block = operand_is_address(operands[i]) && extent.size ? block_at(extent.start) : NULL;
        if (!block) continue;
        if (!is_programs(block, extent.start) || range_end(extent) > range_end(block->user)) return false;
        devices |= device_bit(block->context);
        blocks[i] = block;
    }
    // cudaMalloc's memory can be copied between devices with no peer access enabled.
    FOR_EACH_ITEM (block, blocks) {
        if (*block && block_is_paged(*block)) pages_set_peers(*block, (*block)->extras->peers | devices);
    }
    return true;
}

void emulate_transfer(struct call *call) {
    struct transfer transfer;
    for (size_t i = 0; !call->answered && transfer_at(&call->request.transfer, i, &transfer); i++)
        if (!admits(&transfer)) call_answer(call, CUDA_ERROR_INVALID_VALUE);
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

// Virtual memory has no such flag of its own, so it is set for the whole context.
void emulate_attribute_change(struct call *call) {
    const struct attribute_request *request = &call->request.attributes;
    HOLD(LOCK_GUARD);
    struct block *block = block_at(request->address);
    if (!block || !block_is_paged(block) || !is_programs(block, request->address) || !*request->values ||
        *request->names != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return;
    block->extras->syncs_memory_operations = *(const unsigned *)*request->values != 0;
    unsigned flags = 0;
    USE_CONTEXT(block->context->handle);
    if (block->extras->syncs_memory_operations && driver.cuCtxGetFlags(&flags) == CUDA_SUCCESS)
        driver.cuCtxSetFlags(flags | CU_CTX_SYNC_MEMOPS);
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

static void share_with_peers(void *record, void *owner) {
    struct block *block = record;
    if (block->life == BLOCK_LIVE && block_is_paged(block) && block->context->device == *(CUdevice *)owner)
        pages_set_peers(block, guards_of(block->context->device)->peers);
}

void emulate_peer_access(struct call *call) {
    const struct context_request *request = &call->request.context;
    uint64_t user = device_bit(context_current());
    CUdevice owner;
    if (call->status != CUDA_SUCCESS) return;
    USE_CONTEXT(request->context);
    if (driver.cuCtxGetDevice(&owner) != CUDA_SUCCESS) return;
    HOLD(LOCK_GUARD);
    struct device_guards *guards = guards_of(owner);
    guards->peers = request->enable ? guards->peers | user : guards->peers & ~user;
    blocks_visit(share_with_peers, &owner);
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

static void allow_vendor_overreads_of_all(void) {
    IGNORE_OTHER_CAPTURES();
    HOLD(LOCK_GUARD);
    blocks_visit(add_slack, NULL);
}

void allow_vendor_overreads(const struct launch *launch) {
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
