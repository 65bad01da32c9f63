// Allocations, frees, copies and sets.
#include "base/host_memory.h"
#include "check/check.h"
#include "common/options.h"
#include "guard/allocator.h"
#include "guard/fill.h"
#include "guard/sharing.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "launch/markers.h"
#include "launch/results.h"
#include "probes/recording.h"
#include "probes/timing.h"
#include "real/objects.h"
#include "report/require_cuda.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "state/graphs.h"

#include "state/address_info.h"

bool call_is_hurried(const struct call *call) { return call->for_tensor && !values_are_read(); }

void before_allocate(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    // A block that is there at once will do for a stream-ordered one, and it can have guard pages.
    if (call->for_tensor) call->request.memory.kind = MEMORY_DEVICE;
    call->context = context_current();
    // With a bad out-pointer the driver must fail, or crash, as it would have.
    if (!call->context || call_outermost(call)->reported) return;
    arrange_final_checks();
    if (request->shared_handle)
        sharing_import(call, call->context);
    else
        guard_allocate(call, call->context);
}

static struct range allocated_range(const struct memory_request *request) {
    struct range range = {request->out ? *(uintptr_t *)request->out : request->address, request->size};
    if (request->size_out) range.size = *request->size_out * request->rows;
    if (request->kind != MEMORY_IMPORTED) return range;
    struct range ours = guard_block_near(range.start);
    return ours.size ? ours : driver_range(range.start);
}

void after_allocate(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    if (call->status != CUDA_SUCCESS) return;
    struct range range = allocated_range(request);
    if (call->captured) {
        allocations_forget(range); // A graph's own memory lives and dies with each of its launches.
        return;
    }
    if (!range.start || !range.size) return;

    struct allocation allocation = {
        range,
        summary_count(TALLY_ALLOCATIONS),
        request->kind,

        .pitch = request->size_out && *request->size_out <= UINT32_MAX ? (uint32_t)*request->size_out : 0,
        .context = call->context,
        .allocated_at = call_stack(call)};
    guard_describe(&allocation);
    // The fill is waited for, so it is left out while a kernel that may be waiting for this very allocation
    // runs.
    if (!call_is_hurried(call) && (request->kind == MEMORY_POOL || mark_and_await_all(0)))
        allocation.contents.filled = fill_fresh_memory(&allocation, call->stream);
    allocations_add(&allocation);
    const struct framework *framework = framework_calling(call);
    if (framework && !memory_is_host_visible(request->kind) && framework_note_allocation(framework))
        summary_caveat(
            "not checked: overruns from one tensor into the next within %s's pool; tensors=1 guards each",
            framework->name);
    const struct call *outermost = call_outermost(call);
    if (outermost->request.action == ALLOCATE && !memory_is_host_visible(request->kind))
        allocations_note_slot((struct out_slot){(uintptr_t)outermost->request.memory.out,
                                                allocation.allocated_at, call_name(call)});
    if (request->kind == MEMORY_POOL) order_pool_call(call, ACCESS_ALLOCATE, range.start);
    if (!framework) search_for_leak(call, &allocation);
    timing_note_memory();
}

// Recorded first, because another thread may be given the same address as soon as it is free.
void before_release(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    struct allocation allocation = {0};
    // An import can be open several times, and is then still there after a close.
    if (request->kind != MEMORY_IMPORTED && allocations_find(request->address, &allocation) &&
        memory_is_freed_by(allocation.kind, request->kind))
        call->recorded = allocations_set_freed(request->address, call_stack(call));
    if (call->recorded) lift_traps_in(allocation.range);
    // Before the driver has it, because another thread may be given the same address at once.
    if (call->recorded && request->kind == MEMORY_POOL) order_pool_call(call, ACCESS_FREE, request->address);
    call->context = call->recorded && allocation.kind != MEMORY_POOL && request->kind != MEMORY_POOL
                        ? allocation.context
                        : NULL;

    guard_release(call);
    if (call->for_tensor && !call->request.blocking) call->context = NULL; // It did not wait.
    // What the last check found must be told while the block's record is still there.
    if (!call->answered) results_collect();
}

void after_release(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    struct allocation allocation;
    timing_note_memory();
    if (call->status == CUDA_SUCCESS && call->context) {
        order_device_wait(call->context);
        mark_after_wait((struct streams){call->context}, call->pending_before);
    }
    if (call->status != CUDA_SUCCESS) {
        if (call->recorded) allocations_set_freed(request->address, NULL);
    } else if (request->kind == MEMORY_IMPORTED) {
        if (!driver_range(request->address).size) allocations_set_freed(request->address, call_stack(call));
    } else if (request->kind == MEMORY_MAPPED) { // One call can undo several mappings.
        for (uintptr_t next = request->address;
             next < request->address + request->size && allocations_find(next, &allocation);
             next = range_end(allocation.range))
            allocations_set_freed(next, call_stack(call));
    }
}

struct upload {
    struct range extent;
    bool dense;
    struct call *call;
    const struct stack *copied_at;
    uintptr_t stored_address;
};

// A pointer among the first bytes of an upload, by preference one that no kernel can use.
static uintptr_t find_stored_address(struct range source) {
    enum { MOST_LOOKS = 4 };
    uint64_t words[32];
    size_t count = smaller(source.size / sizeof *words, COUNT_OF(words));
    struct allocation allocation;
    bool known = allocations_find(source.start, &allocation);
    // The copy has just succeeded, so pinned memory needs no probe.
    if (known && allocation.kind == MEMORY_PINNED && !allocation.freed_at && !traps_any())
        memcpy(words, (const void *)source.start, count * sizeof *words);
    else if ((known && allocation.kind == MEMORY_MANAGED) ||
             !host_read(words, source.start, count * sizeof *words))
        return 0;
    uintptr_t found = 0;
    for (size_t i = 0, looks = 0; i < count && looks < MOST_LOOKS; i++) {
        if (!looks_like_address(words[i])) continue;
        looks++;
        if (allocations_find(words[i], &allocation))
            found = found ? found : words[i];
        else if (host_readable(words[i]))
            return words[i];
    }
    return found;
}

static void record_upload(struct allocation *allocation, const void *state) {
    const struct upload *upload = state;
    struct contents *contents = &allocation->contents;
    size_t offset = upload->extent.start - allocation->range.start;
    contents->missed_launch = 0;
    if (upload->dense && offset <= contents->uploaded)
        contents->uploaded = larger(contents->uploaded, offset + upload->extent.size);
    else
        contents->written_otherwise = true;
    contents->uploaded_at = upload->copied_at;
    contents->uploaded_by = call_outermost(upload->call)->info;
    if (upload->stored_address || offset == 0) contents->stored_address = upload->stored_address;
}

static void note_missed_output(const struct transfer *transfer) {
    struct allocation allocation;
    if (transfer->to.space != SPACE_DEVICE && operand_is_address(&transfer->from) &&
        allocations_find(transfer->from.address, &allocation) && allocation.contents.missed_launch)
        verdict_went_on(allocation.contents.missed_launch,
                        "the program went on to copy back the kernel's output, which nothing has written");
}

void after_transfer(struct call *call) {
    struct transfer transfer;
    if (call->status != CUDA_SUCCESS) return;
    require_cuda_note_work();
    graphs_note_captured(call);
    if (order_transfer(call))
        mark_after_wait((struct streams){context_current(), call->stream}, call->pending_before);
    for (size_t i = 0; transfer_at(&call->request.transfer, i, &transfer); i++) {
        if (*options.record && values_are_read() && !call->captured && !pending_any_may_block())
            record_transfer(call, &transfer);
        note_missed_output(&transfer);
        if (call->request.blocking) check_download(call, &transfer);
        if (!operand_is_address(&transfer.to) || transfer.to.space == SPACE_HOST ||
            !allocations_may_hold(transfer.to.address))
            continue;
        struct upload upload = {transfer_extent(&transfer, &transfer.to),
                                transfer_is_dense(&transfer, &transfer.to), .call = call};
        if (operand_is_address(&transfer.from)) upload.copied_at = call_stack(call);
        if (transfer.from.space == SPACE_HOST || transfer.from.space == SPACE_ANY)
            upload.stored_address = find_stored_address(transfer_extent(&transfer, &transfer.from));
        allocations_update(transfer.to.address, record_upload, &upload);
    }
}

// Freed memory must count as free again.
void before_ask_free_memory(struct call *call) {
    (void)call;
    guard_drain();
}
