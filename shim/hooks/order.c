// Feeds the program's calls to the happens-before record, and each access to the race rules.
#include "base/lock.h"
#include "check/check.h"
#include "guard/emulate.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "launch/pending.h"
#include "real/driver.h"
#include "real/objects.h"
#include "report/verdict.h"

#include "state/address_info.h"
#include "state/devices.h"
#include "state/graphs.h"
#include "state/handles.h"
#include "state/library_work.h"
#include "state/uploads.h"

#include <stdatomic.h>

static atomic_bool any_block_syncs; // The program has set SYNC_MEMOPS on some block.

bool order_name_queue(struct call *call, struct queue_name *name) {
    struct handle stream = {0};
    const struct launch *launch = call->request.action == LAUNCH ? call_outermost(call)->launch : NULL;
    handles_find((uintptr_t)call->stream, &stream);
    const struct context *context = launch ? launch->context : stream.context;
    if (!context) context = context_current();
    if (!context) return false;
    *name = (struct queue_name){stream_identity(call->stream), context->device,
                                stream.non_blocking ? QUEUE_NON_BLOCKING : QUEUE_BLOCKING};
    if (call->stream == CU_STREAM_LEGACY) name->kind = QUEUE_LEGACY;
    return true;
}

// One operation of a stream, and what it touches.
struct operation {
    struct call *call;
    struct queue_name queue;
    struct stamp stamp;
    uint64_t devices;    // Those whose work it is serialized with, if any.
    struct clock *clock; // If not NULL, it gets the operation's.
    size_t count;
    struct access accesses[MOST_REFERENCES];
};

static bool begin_operation(struct operation *operation, struct call *call) {
    operation->call = call;
    operation->count = 0;
    operation->clock = NULL;
    operation->devices = 0;
    return order_is_followed() && !call->captured && call->status == CUDA_SUCCESS &&
           order_name_queue(call, &operation->queue);
}

static void add_access(struct operation *operation, struct access access) {
    access.stream = operation->call->stream;
    access.by = operator_current();
    access.stack = call_stack(operation->call);
    if (!access.call) access.call = call_outermost(operation->call)->info;
    // NVIDIA's libraries know more about their driver's order than its documentation promises.
    if (operation->count < COUNT_OF(operation->accesses) && !verdict_is_paused() &&
        (access.launch || access.kind == ACCESS_OPERAND || !call_is_from_nvidia(operation->call)))
        operation->accesses[operation->count++] = access;
}

// False if the bytes are in no allocation.
static bool add_exact_access(struct operation *operation, struct access access) {
    struct allocation allocation;
    if (!access.bytes.size || !allocations_find(access.bytes.start, &allocation)) return false;
    if (allocation.freed_at && access.kind != ACCESS_FREE) return true;
    access.allocation = allocation.number;
    access.block = allocation.range;
    access.in_pool = allocation.is_tensor;
    if (access.kind == ACCESS_ALLOCATE || access.kind == ACCESS_FREE) access.bytes = allocation.range;
    add_access(operation, access);
    return true;
}

enum home { HOME_DEVICE, HOME_PAGEABLE, HOME_PINNED, HOME_MANAGED };

static enum home home_of(const struct operand *operand) {
    struct allocation allocation;
    if (!operand_is_address(operand)) return HOME_DEVICE;
    if (!allocations_find(operand->address, &allocation) || allocation.freed_at)
        return operand->space == SPACE_HOST || !driver_range(operand->address).size ? HOME_PAGEABLE
                                                                                    : HOME_DEVICE;
    if (allocation.kind == MEMORY_MANAGED) return HOME_MANAGED;
    return memory_is_host_visible(allocation.kind) ? HOME_PINNED : HOME_DEVICE;
}

static void add_operand(struct operation *operation, struct transfer transfer, bool writes) {
    struct access access = access_of_transfer(transfer, writes);
    if (!access.bytes.size || add_exact_access(operation, access) || access.pitch ||
        home_of(writes ? &transfer.to : &transfer.from) != HOME_DEVICE)
        return;
    // Streams often upload the same constants, each for its own kernels.
    if (writes && home_of(&transfer.from) != HOME_DEVICE &&
        upload_repeats(access.bytes, transfer.from.address)) {
        HOLD(LOCK_ORDER);
        accesses_excuse_copies(access.bytes);
        return;
    }
    access.allocation = NO_ALLOCATION;
    add_access(operation, access);
}

void order_note_host_reads(void) {
    struct clock learned;
    if (!traps_take_learned(&learned)) return;
    HOLD(LOCK_ORDER);
    order_host_may_see(&learned);
}

static void end_traps_host_knows(void) { traps_end_through(order_host_clock()); }

enum host_learns { LEARNS_NOTHING, LEARNS_WHAT_CAME_BEFORE, LEARNS_ALL };

// Under LOCK_ORDER. Returns 0, and drops them, if there is no telling what they are ordered after.
static size_t record_accesses(struct stamp stamp, struct access *accesses, size_t count) {
    if (!count || order_is_unknown(stamp.queue)) return 0;
    bool contested = accesses_any_unordered(stamp.queue);
    for (struct access *access = accesses; access < accesses + count; access++) {
        access->stamp = stamp;
        if (contested) races_note_access(access);
        accesses_add(access);
    }
    return count;
}

void order_note_accesses(struct stamp stamp, struct access *accesses, size_t count) {
    HOLD(LOCK_ORDER);
    record_accesses(stamp, accesses, count);
}

static void commit(struct operation *operation, enum host_learns learns) {
    HOLD(LOCK_ORDER);
    if (learns == LEARNS_WHAT_CAME_BEFORE) order_host_may_see_queue(operation->queue);
    operation->stamp = operation->devices ? order_enqueue_between(operation->queue, operation->devices)
                                          : order_enqueue(operation->queue);
    if (operation->clock) *operation->clock = *order_clock(operation->stamp.queue);
    operation->count = record_accesses(operation->stamp, operation->accesses, operation->count);
    if (learns == LEARNS_ALL) order_host_may_see_queue(operation->queue);
    if (learns != LEARNS_NOTHING) end_traps_host_knows();
}

// From "API synchronization behavior" in CUDA's manuals.
static enum host_learns implied_wait(const struct transfer *transfer, bool blocking) {
    enum home to = home_of(&transfer->to);
    enum home from = home_of(&transfer->from);
    bool between_hosts =
        to != HOME_DEVICE && to != HOME_MANAGED && from != HOME_DEVICE && from != HOME_MANAGED;
    if (to == HOME_PAGEABLE || between_hosts) return LEARNS_ALL;
    // A few words copied to pinned memory may be a flag that the host polls.
    if (!blocking)
        return to == HOME_PINNED && transfer_extent(transfer, &transfer->to).size <= LARGEST_FLAG
                   ? LEARNS_WHAT_CAME_BEFORE
                   : LEARNS_NOTHING;
    if (transfer->from.space == SPACE_NONE) return to == HOME_DEVICE ? LEARNS_NOTHING : LEARNS_ALL;
    if (to != HOME_DEVICE || from == HOME_PINNED || from == HOME_MANAGED) return LEARNS_ALL;
    return from == HOME_PAGEABLE ? LEARNS_WHAT_CAME_BEFORE : LEARNS_NOTHING;
}

// With SYNC_MEMOPS set on a block, or on its context, a blocking copy or set of it is complete when it
// returns.
static bool syncs_memory_operations(const struct transfer *transfer) {
    unsigned flags = 0;
    unsigned on_to = 0;
    unsigned on_from = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
    if (driver.cuCtxGetFlags(&flags) == CUDA_SUCCESS && (flags & CU_CTX_SYNC_MEMOPS)) return true;
    if (!any_block_syncs) return false;
    if (emulate_is_synchronous(transfer)) return true;
    driver.cuPointerGetAttributes(1, &name, (void *[]){&on_to}, transfer->to.address);
    driver.cuPointerGetAttributes(1, &name, (void *[]){&on_from}, transfer->from.address);
    return on_to || on_from;
}

void after_set_attribute(struct call *call) {
    if (call->status == CUDA_SUCCESS && *call->request.attributes.names == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        any_block_syncs = true;
}

// A small download that we do not watch may be a status, which the host polls to learn of the work before it.
static void trap_copies(const struct operation *operation, bool may_be_status) {
    struct clock earlier = *operation->clock;
    earlier.ticks[operation->stamp.queue]--;
    for (size_t i = 0; i < operation->count; i++)
        if (trap_copy(&operation->accesses[i], operation->clock) && operation->accesses[i].writes &&
            operation->count <= 2)
            may_be_status = false;
    if (may_be_status) traps_end_through(&earlier);
}

static bool is_small_download(const struct transfer *transfer) {
    enum home to =
        transfer_extent(transfer, &transfer->to).size <= HOST_PAGE ? home_of(&transfer->to) : HOME_DEVICE;
    return to == HOME_PINNED || to == HOME_MANAGED;
}

// cudaMemcpyPeer is "serialized with respect to all pending and future asynchronous work" of the current
// device, the source's and the destination's. The programming guide says as much of any copy between devices
// in stream 0.
static uint64_t devices_serialized_by(const struct call *call, const struct transfer *transfer) {
    if (devices_visible() <= 1 || (!call->request.blocking && call->stream != CU_STREAM_LEGACY)) return 0;
    uint64_t to = device_bit(owner_on_device(&transfer->to));
    uint64_t from = device_bit(owner_on_device(&transfer->from));
    uint64_t current = device_bit(context_current());
    if (!to || !from) return strstr(call->info->symbol, "Peer") ? UINT64_MAX : 0;
    return to != from || to != current ? to | from | current : 0;
}

bool order_transfer(struct call *call) {
    struct operation operation;
    struct transfer transfer;
    enum host_learns learns = LEARNS_NOTHING;
    struct clock clock;
    bool followed = begin_operation(&operation, call);
    bool may_be_status = false;
    if (allocations_any_shared()) operation.clock = &clock;
    for (size_t i = 0; transfer_at(&call->request.transfer, i, &transfer); i++) {
        enum host_learns implied = implied_wait(&transfer, call->request.blocking);
        if (implied != LEARNS_ALL && call->request.blocking && syncs_memory_operations(&transfer))
            implied = LEARNS_ALL;
        if (implied > learns) learns = implied;
        may_be_status |= traps_any() && is_small_download(&transfer);
        operation.devices |= devices_serialized_by(call, &transfer);
        if (followed) add_operand(&operation, transfer, true);
        if (followed) add_operand(&operation, transfer, false);
    }
    if (operation.devices) pending_note_devices_linked();
    if (followed) commit(&operation, learns);
    if (followed && operation.clock && learns != LEARNS_ALL) trap_copies(&operation, may_be_status);
    return call->request.blocking && learns != LEARNS_NOTHING;
}

// The host could poll this memory unseen, and so learn how far the kernel's stream has got.
static bool is_unwatched_output(const struct reference *reference) {
    return memory_is_host_visible(reference->kind) && !reference->read_only && !reference->freed &&
           !traps_watch(&reference->footprint);
}

// In a __managed__ variable, say, or behind a pointer that it loads.
static bool may_set_unseen_flag(const struct launch *launch) {
    return launch->kernel && ((struct kernel_facts)launch->kernel->facts).publishes;
}

// Most managed memory is plain data. Assuming flags in all of it would leave no race between streams to find.
static bool is_likely_flag(const struct launch *launch, const struct reference *reference) {
    return reference->kind != MEMORY_MANAGED || launch_talks_to_host(launch);
}

// These events are signalled no sooner than the kernel starts, and may be as late as its end. We assume the
// end.
static void record_launch_events(const struct operation *operation, const struct launch *launch) {
    const CUlaunchAttributeID ids[] = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT,
                                       CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT};
    FOR_EACH_ITEM (id, ids) {
        const CUlaunchAttributeValue *value = launch_attribute(launch, *id);
        if (!value) continue;
        HOLD(LOCK_ORDER);
        order_record_event(operation->queue,
                           (uintptr_t)value->programmaticEvent.event); // Both start with the event.
    }
}

// True if the host can reach any of it.
static bool add_other_memory(struct operation *operation, struct launch *launch) {
    struct other_memory *memory = launch->other_memory;
    bool is_host_visible = false;
    if (memory->loads_pointers)
        add_access(operation,
                   (struct access){ACCESS_KERNEL, memory->writes_through_them, .allocation = ANY_ALLOCATION,
                                   .bytes = {0, SIZE_MAX}, .launch = launch});
    for (size_t i = 0; i < memory->variable_count; i++) {
        add_access(operation, access_through(launch, &memory->each[i].reference));
        is_host_visible |= memory_is_host_visible(memory->each[i].reference.kind);
    }
    return is_host_visible;
}

// A library's operand says more than its kernel's pointer does.
static bool is_operand(const struct operation *operation, const struct reference *reference) {
    for (size_t i = 0; i < operation->count && operation->accesses[i].kind == ACCESS_OPERAND; i++)
        if (operation->accesses[i].allocation == reference->allocation) return true;
    return false;
}

void order_launch(struct call *call, struct launch *launch) {
    struct operation operation;
    struct clock clock;
    if (!begin_operation(&operation, call)) return;
    enum host_learns learns = LEARNS_NOTHING;
    bool may_be_polled = traps_any() && may_set_unseen_flag(launch);
    if (may_be_polled) operation.clock = &clock;
    for (struct access operand; launch->from_nvidia && library_work_take(call->stream, &operand);)
        add_exact_access(&operation, operand);
    for (struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++) {
        if (memory_is_host_visible(reference->kind)) operation.clock = &clock;
        bool is_unwatched = is_unwatched_output(reference);
        may_be_polled |= is_unwatched;
        if (is_unwatched && is_likely_flag(launch, reference)) learns = LEARNS_ALL;
        // What a library's kernel does to a tensor, its operator says.
        if (launch->kernel && !reference->freed && launch_is_selected(launch) &&
            !(reference->is_tensor && launch_is_from_library(launch)) && !is_operand(&operation, reference))
            add_access(&operation, access_through(launch, reference));
    }
    if (launch->other_memory && add_other_memory(&operation, launch)) operation.clock = &clock;
    // Its event, semaphore and host nodes can wait for anything, and tell anyone.
    if (launch->graph && graphs_signal_outside(launch->graph)) {
        order_await_outside(call);
        learns = LEARNS_ALL;
    }
    commit(&operation, learns);
    launch->stamp = operation.stamp;
    if (operation.clock) traps_order_launch(launch, &clock);
    if (may_be_polled) traps_end_through(&clock);
    record_launch_events(&operation, launch);
}

void order_await_outside(struct call *call) {
    struct operation operation;
    if (!begin_operation(&operation, call)) return;
    HOLD(LOCK_ORDER);
    order_await_unknown(operation.queue);
    // A batch can write flags too.
    if (starts_with(call->info->symbol, "cuStreamBatchMemOp")) order_host_may_see_queue(operation.queue);
    end_traps_host_knows();
}

void order_pool_call(struct call *call, enum access_kind kind, uintptr_t address) {
    struct operation operation;
    if (!begin_operation(&operation, call)) return;
    add_exact_access(&operation, (struct access){kind, true, .bytes = range_at(address)});
    commit(&operation, LEARNS_NOTHING);
}

// The host's queue follows all that the host knows, and nothing else. Its accesses have no stream, and are
// over before any later work is queued. Page traps judge the memory that the host can reach.
void order_host_access(struct call *call, struct access access) {
    struct operation operation = {call,
                                  {.identity = (uintptr_t)order_host_access, .kind = QUEUE_NON_BLOCKING}};
    struct address_info where;
    locate(access.bytes.start, &where);
    if (!order_is_followed() || !is_device_only(&where)) return;
    access.kind = ACCESS_BY_HOST;
    add_exact_access(&operation, access);
    commit(&operation, LEARNS_ALL);
}

void order_signal(struct call *call) {
    struct operation operation;
    if (begin_operation(&operation, call)) commit(&operation, LEARNS_ALL);
}

static bool is_from_other_device(struct call *call) {
    struct handle event;
    return !handles_find(call_handle(call, VALUE_EVENT), &event) ||
           device_bit(event.context) != device_bit(context_of_stream(call->stream));
}

void after_event_call(struct call *call) {
    struct operation operation;
    if (call->request.action == AWAIT_EVENT && call->status == CUDA_SUCCESS && pending_any_may_block() &&
        is_from_other_device(call))
        pending_note_devices_linked();
    // Waiting for a captured event makes a stream join the capture.
    if (!begin_operation(&operation, call) || stream_is_capturing(call->stream)) return;
    HOLD(LOCK_ORDER);
    (call->request.action == RECORD_EVENT ? order_record_event : order_await_event)(
        operation.queue, call_handle(call, VALUE_EVENT));
}

void order_device_wait(const struct context *context) {
    HOLD(LOCK_ORDER);
    if (context) order_host_saw_device(context->device);
    end_traps_host_knows();
}

void order_wait(struct call *call) {
    struct queue_name queue;
    uintptr_t event = call_handle(call, VALUE_EVENT);
    CUcontext named = call->request.context.context;
    if (call->status != CUDA_SUCCESS) return;
    if (!event && !call->names_stream) {
        order_device_wait(named ? context_known(named) : context_current());
        return;
    }
    if (!event && !order_name_queue(call, &queue)) return;
    HOLD(LOCK_ORDER);
    if (event)
        order_host_saw_event(event);
    else
        order_host_saw_queue(queue);
    end_traps_host_knows();
}

// Success says that both events have happened. False if the program had not made sure of that.
static bool learn_of_events(const struct call *call) {
    bool were_known = true;
    HOLD(LOCK_ORDER);
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].type == VALUE_EVENT)
            were_known &= order_host_knows_event(load_word(call->arguments[i].value));
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].type == VALUE_EVENT) order_host_saw_event(load_word(call->arguments[i].value));
    end_traps_host_knows();
    return were_known;
}

// A program that looks at the result may be polling, so only one that throws it away is accused. The finding
// is held like a failure, as the program could still ask cudaGetLastError().
void after_elapsed_time(struct call *call) {
    struct finding finding;
    if (call->status != CUDA_SUCCESS || !order_is_followed() || learn_of_events(call) ||
        verdict_is_paused() || attention_to(call_outermost(call)) != ATTENTION_NONE)
        return;
    check_early_elapsed_time(call, &finding);
    verdict_hold(&finding, CUDA_ERROR_NOT_READY, ATTENTION_NONE);
}

void after_hide_order(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    pending_note_devices_linked();
    order_give_up("events shared between contexts or processes");
    lift_all_traps();
}

void order_destroy(const struct call *call) {
    uintptr_t handle = load_word(call->arguments[0].value);
    HOLD(LOCK_ORDER);
    if (call->arguments[0].type == VALUE_STREAM) order_forget_stream(handle);
    if (call->arguments[0].type == VALUE_EVENT) order_forget_event(handle);
}
