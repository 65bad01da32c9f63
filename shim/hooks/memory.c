// Allocations and frees, and questions about them.
#include "common/options.h"
#include "device/scan.h"
#include "guard/allocator.h"
#include "guard/canaries.h"
#include "guard/emulate.h"
#include "guard/fill.h"
#include "guard/pools.h"
#include "guard/reclaim.h"
#include "guard/release.h"
#include "guard/sharing.h"
#include "guard/tensors.h"
#include "hooks/families.h"
#include "launch/markers.h"
#include "launch/visibility.h"
#include "probes/timing.h"
#include "real/driver.h"
#include "real/objects.h"
#include "report/summary.h"
#include "state/address_info.h"
#include "state/devices.h"
#include "state/freed_tensors.h"

// Beside running kernels, an allocation may wait for ours about as long as mapping its pages takes. In a
// shared hardware queue, ours could hold up the program's.
static struct device_load load_on(const struct context *context) {
    uint64_t period = quiet_period();
    pending_collect();
    if (!pending_any_on(context)) return (struct device_load){LONGEST_IDLE_WAIT, period};
    return (struct device_load){streams_may_share_queue() || pending_any_may_block() ? 0 : MILLISECOND / 10};
}

void before_allocate(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    // A block that is there at once will do for a stream-ordered one, and it can have guard pages.
    if (call->for_tensor) call->request.memory.kind = MEMORY_DEVICE;
    call->context = context_memory_owner(request->kind == MEMORY_POOL && !call_outermost(call)->reported
                                             ? context_of_stream(call->stream)
                                             : context_current());
    // With a bad out-pointer the driver must fail, or crash, as it would have.
    if (!call->context || call_outermost(call)->reported) return;
    arrange_final_checks();
    if (request->shared_handle)
        sharing_import(call, call->context);
    else if (!process_state.lost_track)
        guard_allocate(call, call->context, load_on(call->context));
}

static struct range allocated_range(const struct memory_request *request) {
    struct range range = {request->out ? *(uintptr_t *)request->out : request->address, request->size};
    if (request->size_out) range.size = *request->size_out * request->rows;
    if (request->kind != MEMORY_IMPORTED) return range;
    struct range ours = guard_block_near(range.start);
    return ours.size ? ours : driver_range(range.start);
}

// A pool that we do not pad can hold the host's memory, or another device's.
static void describe_pool_block(struct allocation *allocation) {
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    unsigned type = 0;
    unsigned is_managed = 0;
    CUdevice device = 0;
    driver.cuPointerGetAttributes(COUNT_OF(names), names,
                                  (void *[]){&type, &is_managed, &device, &allocation->pool},
                                  allocation->range.start);
    if (type == CU_MEMORYTYPE_HOST || is_managed)
        allocation->kind = MEMORY_HOST_POOL;
    else if (type && allocation->context && device != allocation->context->device)
        allocation->context = context_primary(device);
}

// A tensor is filled only if its values are to be read. Any other fill is waited for, so it is left out
// while a kernel runs that may be waiting for this very allocation.
static bool should_fill(const struct call *call) {
    if (options.fill == FILL_OFF || process_state.lost_track || !call->context ||
        (call->for_tensor && !values_are_read()))
        return false;
    return call->request.memory.kind == MEMORY_POOL ? pool_to_pad(call, call->context) != NULL
                                                    : mark_and_await_all(0);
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
    if (request->kind == MEMORY_POOL && !call->answered) describe_pool_block(&allocation);
    const struct framework *framework = framework_calling(call);
    bool on_device = !memory_is_host_visible(request->kind);
    bool is_pool = framework && on_device &&
                   framework_note_allocation(framework, request->kind == MEMORY_POOL ||
                                                            request->kind == MEMORY_IMPORTED) &&
                   !call->for_tensor;
    // The libraries' repeated launches are not searched for pointers, so any of them may use such a block.
    allocation.by_library = is_pool || (on_device && framework_pool_seen() && call_is_from_nvidia(call));
    allocation.contents.written_otherwise = allocation.by_library;
    if (allocation.by_library) allow_vendor_overreads_of(range.start);
    guard_describe(&allocation);
    if (should_fill(call)) allocation.contents.filled = fill_fresh_memory(&allocation, call->stream);
    allocations_add(&allocation);
    if (memory_is_host_visible(request->kind)) lift_traps_in(range); // It may share a page with a trap.
    const struct call *outermost = call_outermost(call);
    if (outermost->request.action == ALLOCATE && !memory_is_host_visible(request->kind))
        allocations_note_slot((struct out_slot){(uintptr_t)outermost->request.memory.out,
                                                allocation.allocated_at, call_name(call)});
    if (request->kind == MEMORY_POOL) order_pool_call(call, ACCESS_ALLOCATE, range.start);
    if (!framework && !call->for_tensor) search_for_leak(call, &allocation);
    timing_note_memory();
}

// Recorded first, because another thread may be given the same address as soon as it is free.
void before_release(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    struct allocation allocation = {0};
    // An import can be open several times, and is then still there after a close.
    if (request->kind != MEMORY_IMPORTED && allocations_find_block(request->address, &allocation) &&
        memory_is_freed_by(allocation.kind, request->kind))
        call->recorded = allocations_set_freed(request->address, call_stack(call));
    if (call->recorded) lift_traps_in(allocation.range);
    // Before the driver has it, because another thread may be given the same address at once.
    if (call->recorded && request->kind == MEMORY_POOL) order_pool_call(call, ACCESS_FREE, request->address);
    call->context =
        call->recorded && !memory_is_stream_ordered(allocation.kind) && request->kind != MEMORY_POOL
            ? allocation.context
            : NULL;
    if (call->recorded) report_short_download(&allocation);

    pending_collect();
    guard_release(call,
                  (struct unnoticed){.may_hold_lock = !pending_any() && !wait_could_be_seen(),
                                     .may_wait = !pending_any() || !wait_could_be_seen(),
                                     .may_use_stream = may_follow_at_once() && !pending_any_may_block()});
    // Unless a graph keeps it alive.
    if (call->recorded && allocation.capture && !call->captured &&
        allocations_find_block(request->address, &allocation) && allocation.freed_at)
        freed_tensors_add(&allocation);
    if (call->for_tensor && !call->request.blocking) call->context = NULL; // It did not wait.
}

void after_release(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    struct allocation allocation;
    timing_note_memory();
    if (call->status == CUDA_SUCCESS && call->context) {
        // Which devices a free waits for is not documented, so any that could be using the block is assumed.
        bool is_shared = devices_share_memory() || (allocations_find(request->address, &allocation) &&
                                                    memory_is_host_visible(allocation.kind));
        for (const struct context *each = contexts_newest(); each; each = each->next)
            if (each == call->context || (is_shared && !each->ended)) order_device_wait(each);
        mark_after_wait((struct streams){call->context}, call->pending_before);
    }
    if (call->status != CUDA_SUCCESS) {
        if (call->recorded) allocations_set_freed(request->address, NULL);
    } else if (request->kind == MEMORY_IMPORTED) {
        if (!driver_range(request->address).size) allocations_set_freed(request->address, call_stack(call));
    } else if (request->kind == MEMORY_MAPPED) { // One call can undo several mappings.
        for (uintptr_t next = request->address;
             next < request->address + request->size && allocations_find_block(next, &allocation);
             next = range_end(allocation.range))
            allocations_set_freed(next, call_stack(call));
    }
}

static void record_handed_on(struct allocation *allocation, const void *unused) {
    (void)unused;
    allocation->contents.handed_on = true;
}

void note_handed_on(uintptr_t address) { allocations_update(address, record_handed_on, NULL); }

// MPI, NCCL and GPUDirect ask about a buffer before they let a network card or a disk write to it.
void after_ask_attributes(struct call *call) {
    emulate_attributes(call);
    if (!call->outer || call->outer->deepest_action == ASK_ATTRIBUTES)
        note_handed_on(call->request.attributes.address);
}

bool give_memory_back(const struct call *call) {
    const struct memory_request *request = call->request.action == ALLOCATE ? &call->request.memory : NULL;
    struct context *context = context_memory_owner(context_current());
    if (tensors_drain(context) || guard_drain()) return true;
    // A program's own pool may only have reached its limit.
    bool needs_device = !request || (!memory_is_host_visible(request->kind) && !request->pool);
    return context && needs_device && !pending_any_may_block() && mark_and_await_all(SECOND) &&
           reclaim_small_pages(context,
                               request ? saturating_multiply(request->size, larger(request->rows, 1)) : 0);
}

// Freed memory must count as free again.
void before_ask_free_memory(struct call *call) {
    (void)call;
    guard_drain();
}
