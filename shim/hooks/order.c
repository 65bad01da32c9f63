// Feeds the program's calls to the happens-before record, and each access to the race rules.
#include "base/lock.h"
#include "check/check.h"
#include "hooks/families.h"
#include "real/objects.h"
#include "report/summary.h"
#include "state/graphs.h"
#include "state/handles.h"
#include "state/whereabouts.h"

#include <stdatomic.h>

static atomic_bool order_is_hidden;

void order_give_up(const char *because) {
    if (!atomic_exchange(&order_is_hidden, true))
        summary_caveat("not checked: races, from when the program used %s", because);
    lift_all_traps();
}

bool order_is_followed(void) { return !order_is_hidden; }

static bool name_queue(struct call *call, struct queue_name *name) {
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
    size_t count;
    struct access accesses[MOST_REFERENCES];
};

static bool begin_operation(struct operation *operation, struct call *call) {
    operation->call = call;
    operation->count = 0;
    return !order_is_hidden && !call->captured && call->status == CUDA_SUCCESS &&
           name_queue(call, &operation->queue);
}

static void add_access(struct operation *operation, struct access access) {
    access.stream = operation->call->stream;
    access.stack = call_stack(operation->call);
    access.call = call_outermost(operation->call)->info;
    // NVIDIA's libraries know more about their driver's order than its documentation promises.
    if (operation->count < COUNT_OF(operation->accesses) &&
        (access.launch || !call_is_from_nvidia(operation->call)))
        operation->accesses[operation->count++] = access;
}

static void add_exact_access(struct operation *operation, enum access_kind kind, struct range bytes,
                             bool writes) {
    struct allocation allocation;
    if (bytes.size && allocations_find(bytes.start, &allocation) &&
        (!allocation.freed_at || kind == ACCESS_FREE))
        add_access(
            operation,
            (struct access){kind, writes, .allocation = allocation.number, .block = allocation.range,
                            .bytes = kind == ACCESS_COPY || kind == ACCESS_SET ? bytes : allocation.range});
}

static bool is_copy_or_set_write(const struct access *earlier, const struct access *later) {
    (void)later;
    return earlier->kind != ACCESS_KERNEL && earlier->writes;
}

enum host_learns { LEARNS_NOTHING, LEARNS_WHAT_CAME_BEFORE, LEARNS_ALL };

static void commit(struct operation *operation, enum host_learns learns) {
    struct access earlier = {0};
    const struct access *later = NULL;
    {
        HOLD(LOCK_ORDER);
        if (learns == LEARNS_WHAT_CAME_BEFORE) order_host_saw_queue(operation->queue);
        struct stamp stamp = order_enqueue(operation->queue);
        bool contested = operation->count && accesses_any_unordered(stamp.queue);
        for (struct access *access = operation->accesses; access < operation->accesses + operation->count;
             access++) {
            access->stamp = stamp;
            // What changed while the kernel ran may have been that copy's doing.
            if (access->changed && accesses_find_unordered(access, is_copy_or_set_write)) access->changed = 0;
            const struct access *rival =
                later || !contested ? NULL : accesses_find_unordered(access, accesses_race);
            if (rival) {
                earlier = *rival;
                later = access;
                launch_hold(earlier.launch);
            }
            accesses_add(access);
        }
        if (learns == LEARNS_ALL) order_host_saw_queue(operation->queue);
        if (learns != LEARNS_NOTHING) lift_traps_host_knows();
    }
    if (later) check_stream_race(operation->call, &earlier, later);
    launch_release(earlier.launch);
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

// From "API synchronization behavior" in CUDA's manuals.
static enum host_learns implied_wait(const struct transfer *transfer, bool blocking) {
    enum home to = home_of(&transfer->to);
    enum home from = home_of(&transfer->from);
    bool between_hosts =
        to != HOME_DEVICE && to != HOME_MANAGED && from != HOME_DEVICE && from != HOME_MANAGED;
    if (to == HOME_PAGEABLE || between_hosts) return LEARNS_ALL;
    // A word copied to pinned memory may be a flag that the host polls.
    if (!blocking)
        return to == HOME_PINNED && transfer_extent(transfer, &transfer->to).size <= sizeof(uint64_t)
                   ? LEARNS_WHAT_CAME_BEFORE
                   : LEARNS_NOTHING;
    if (transfer->from.space == SPACE_NONE) return to == HOME_DEVICE ? LEARNS_NOTHING : LEARNS_ALL;
    if (to != HOME_DEVICE || from == HOME_PINNED || from == HOME_MANAGED) return LEARNS_ALL;
    return from == HOME_PAGEABLE ? LEARNS_WHAT_CAME_BEFORE : LEARNS_NOTHING;
}

void order_transfer(struct call *call) {
    struct operation operation;
    struct transfer transfer;
    enum host_learns learns = LEARNS_NOTHING;
    if (!begin_operation(&operation, call)) return;
    for (size_t i = 0; transfer_at(&call->request.transfer, i, &transfer); i++) {
        enum host_learns implied = implied_wait(&transfer, call->request.blocking);
        if (implied > learns) learns = implied;
        enum access_kind kind = transfer.from.space == SPACE_NONE ? ACCESS_SET : ACCESS_COPY;
        if (operand_is_address(&transfer.to) && transfer_is_dense(&transfer, &transfer.to))
            add_exact_access(&operation, kind, transfer_extent(&transfer, &transfer.to), true);
        if (operand_is_address(&transfer.from) && transfer_is_dense(&transfer, &transfer.from))
            add_exact_access(&operation, kind, transfer_extent(&transfer, &transfer.from), false);
    }
    commit(&operation, learns);
    for (size_t i = 0; learns != LEARNS_ALL && i < operation.count; i++) trap_copy(&operation.accesses[i]);
}

bool reference_is_plain(const struct launch *launch, const struct reference *reference) {
    return launch->kernel && reference->certain && !reference->freed &&
           range_holds(reference->block, reference->address) &&
           !launch->kernel->parameters[reference->parameter].type.points_to_volatile;
}

// The host can watch such a kernel's progress in the memory that it writes.
static bool may_signal_host(const struct launch *launch, const struct reference *reference) {
    if (reference->read_only || reference->freed || !memory_is_host_visible(reference->kind)) return false;
    return reference->kind != MEMORY_MANAGED ||
           (reference->certain && launch->kernel && !reference_is_plain(launch, reference));
}

void order_launch(struct call *call, struct launch *launch, const struct observation *observation) {
    struct operation operation;
    if (launch->graph && graphs_signal_outside(launch->graph))
        order_give_up("a graph with event, semaphore or host nodes");
    if (!begin_operation(&operation, call)) return;
    enum host_learns learns = LEARNS_NOTHING;
    for (size_t i = 0; i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        if (may_signal_host(launch, reference)) learns = LEARNS_ALL;
        if (reference_is_plain(launch, reference) && launch_is_selected(launch))
            add_access(&operation,
                       (struct access){ACCESS_KERNEL, !reference->read_only,
                                       observed_changes(observation, reference),
                                       .allocation = reference->allocation, .block = reference->block,
                                       .bytes = range_at(reference->address), .launch = launch});
    }
    commit(&operation, learns);
    for (size_t i = 0; learns == LEARNS_NOTHING && i < operation.count; i++)
        trap_output(&operation.accesses[i], observation);
}

void order_pool_call(struct call *call, enum access_kind kind, uintptr_t address) {
    struct operation operation;
    if (!begin_operation(&operation, call)) return;
    add_exact_access(&operation, kind, range_at(address), true);
    commit(&operation, LEARNS_NOTHING);
}

void order_signal(struct call *call) {
    struct operation operation;
    if (begin_operation(&operation, call)) commit(&operation, LEARNS_ALL);
}

void after_event_call(struct call *call) {
    struct operation operation;
    // Waiting for a captured event makes a stream join the capture.
    if (!begin_operation(&operation, call) || stream_is_capturing(call->stream)) return;
    HOLD(LOCK_ORDER);
    (call->request.action == RECORD_EVENT ? order_record_event : order_await_event)(
        operation.queue, call_handle(call, VALUE_EVENT));
}

void order_device_wait(const struct context *context) {
    HOLD(LOCK_ORDER);
    if (context) order_host_saw_device(context->device);
    lift_traps_host_knows();
}

void after_wait(struct call *call) {
    struct queue_name queue;
    uintptr_t event = call_handle(call, VALUE_EVENT);
    CUcontext named = call->request.context.context;
    if (call->status != CUDA_SUCCESS) return;
    if (!event && !call->names_stream) {
        order_device_wait(named ? context_known(named) : context_current());
        return;
    }
    if (!event && !name_queue(call, &queue)) return;
    HOLD(LOCK_ORDER);
    if (event)
        order_host_saw_event(event);
    else
        order_host_saw_queue(queue);
    lift_traps_host_knows();
}

void after_hide_order(struct call *call) {
    if (call->status == CUDA_SUCCESS) order_give_up("events shared between contexts or processes");
}

void order_destroy(const struct call *call) {
    uintptr_t handle = load_word(call->arguments[0].value);
    HOLD(LOCK_ORDER);
    if (call->arguments[0].type == VALUE_STREAM) order_forget_stream(handle);
    if (call->arguments[0].type == VALUE_EVENT) order_forget_event(handle);
}
