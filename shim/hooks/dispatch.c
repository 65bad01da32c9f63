#include "check/check.h"
#include "common/options.h"
#include "guard/allocator.h"
#include "guard/disguise.h"
#include "guard/sharing.h"
#include "guard/tensors.h"
#include "hooks/families.h"
#include "real/objects.h"
#include "report/summary.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <unistd.h>

typedef void hook(struct call *call);

static const struct family {
    hook *check, *before, *after;
} families[ACTION_COUNT] = {
    [INITIALIZE] = {NULL, before_initialize, after_initialize},
    [CONTROL_DUMPS] = {NULL, before_control_dumps, NULL},
    [ALLOCATE] = {check_allocation, before_allocate, after_allocate},
    [RELEASE] = {check_release, before_release, after_release},
    [TRANSFER] = {check_transfer, disguise_transfer, after_transfer},
    [LAUNCH] = {NULL, before_launch, after_launch},
    [LAUNCH_UNSEEN] = {NULL, before_launch, after_launch},
    [LAUNCH_GRAPH] = {NULL, before_launch, after_launch},
    [AWAIT_OUTSIDE] = {NULL, NULL, after_await_outside},
    [RUN_ON_HOST] = {NULL, order_signal, after_await_outside},
    [SIGNAL_OUTSIDE] = {NULL, order_signal, NULL},
    [HIDE_ORDER] = {NULL, NULL, after_hide_order},
    [WAIT] = {NULL, NULL, after_wait},
    [RECORD_EVENT] = {NULL, NULL, after_event_call},
    [AWAIT_EVENT] = {NULL, NULL, after_event_call},
    [DESTROY] = {NULL, before_destroy, after_destroy},
    [END_CONTEXT] = {NULL, before_end_context, after_end_context},
    [BEGIN_CAPTURE] = {NULL, before_begin_capture, after_begin_capture},
    [END_CAPTURE] = {NULL, NULL, after_end_capture},
    [END_GRAPH] = {NULL, before_end_graph, NULL},
    [ADD_GRAPH_NODE] = {NULL, NULL, after_add_graph_node},
    [SET_GRAPH] = {NULL, NULL, after_set_graph},
    [SET_GRAPH_NODE] = {NULL, NULL, after_set_graph_node},
    [ASK_FREE_MEMORY] = {NULL, before_ask_free_memory, NULL},
    [ASK_RANGE] = {NULL, disguise_range, NULL},
    [ASK_ATTRIBUTES] = {NULL, NULL, disguise_attributes},
    [SET_ATTRIBUTE] = {NULL, disguise_attribute_change, NULL},
    [ASK_BACKING] = {NULL, disguise_backing, NULL},
    [ASK_POOL_USE] = {NULL, NULL, disguise_pool_use},
    [EXPORT_MEMORY] = {NULL, sharing_export, NULL},
    [SET_PEER_ACCESS] = {NULL, NULL, disguise_peer_access},
};

PER_THREAD struct call *current_call;

static _Atomic pid_t user; // This process, once it has made a CUDA call.
static atomic_bool driver_started;
static atomic_flag finished = ATOMIC_FLAG_INIT;

// A child forked after CUDA started has our records but none of what they describe.
static bool state_is_inherited;

static bool keeps_state(const struct call *call) {
    return call->info->layer == LAYER_DRIVER && !state_is_inherited;
}

static void judge_arguments(struct call *call, const struct family *family) {
    struct call *outermost = call_outermost(call);
    if (state_is_inherited) return;
    check_handles(call);
    // An out-pointer is wrong with or without a GPU.
    if (!family->check || outermost->judged || (check_is_pointless() && call->request.action != ALLOCATE))
        return;
    family->check(call);
    outermost->judged = call == outermost;
}

// The program is about to learn of its launches, or to take their stream away.
static bool ends_a_run_of_launches(const struct call *call) {
    enum action action = call->request.action;
    return (call->request.blocking && !call->for_tensor) || action == RECORD_EVENT || action == DESTROY ||
           action == BEGIN_CAPTURE || action == END_CONTEXT || action == AWAIT_EVENT ||
           action == AWAIT_OUTSIDE || action == RUN_ON_HOST;
}

static bool is_timed(void) { return options.audit || *options.timeline; }

// NVIDIA's libraries are taken to be working for the framework, if there is one.
static bool is_frameworks_work(struct call *call) {
    const struct object *caller = object_calling(call);
    return caller && (caller->framework || (caller->from_nvidia && framework_seen()));
}

static bool is_for_tensor(struct call *call) {
    const struct request *request = &call->request;
    if (!options.tensors || (request->action != ALLOCATE && request->action != RELEASE) ||
        !framework_calling(call))
        return false;
    if (request->memory.kind == MEMORY_POOL) return !stream_is_capturing(call->stream);
    return request->memory.kind == MEMORY_DEVICE && !request->memory.size_out;
}

bool call_is_hurried(const struct call *call) { return call->for_tensor && !values_are_read(); }

// The host learns nothing from it, and the stream puts it after the kernel's receipt.
static bool only_queues_device_work(const struct call *call) {
    const struct transfer *transfer = &call->request.transfer.only;
    return call->request.action == TRANSFER && call->request.transfer.form == IN_PLACE &&
           !call->request.blocking && !values_are_read() &&
           (transfer->from.space == SPACE_NONE ||
            (transfer->from.space == SPACE_DEVICE && transfer->to.space == SPACE_DEVICE)) &&
           wait_is_trailing_in(call->stream);
}

// Launches decide for themselves.
static bool may_overtake_kernel(const struct call *call) {
    enum action action = call->request.action;
    return action == OTHER || action == READ_ERROR || action == ASK_ATTRIBUTES || action == LAUNCH ||
           call_is_hurried(call) || only_queues_device_work(call);
}

void hooks_before(struct call *call) {
    if (!user) user = getpid();
    call->outer = current_call;
    current_call = call;
    if (call->plain) return;
    call_decode(call);
    if (!call->outer && call->request.action != OTHER) call->has_brief_stack = is_frameworks_work(call);
    enum action action = call->request.action;
    struct call *outermost = call_outermost(call);
    if (outermost->deepest_action == OTHER && action != INITIALIZE) outermost->deepest_action = action;

    call->for_tensor = is_for_tensor(call);
    if (!may_overtake_kernel(call)) wait_catch_up(call, NULL);
    judge_arguments(call, &families[action]);
    if (!keeps_state(call) || (action == OTHER && !call->names_stream)) return;
    call->captured = call->names_stream && !outermost->reported && stream_is_capturing(call->stream);
    if (ends_a_run_of_launches(call)) inspection_send_passengers(NULL);
    // The GPU must never find one of its own pages protected.
    if (action != WAIT && action != RECORD_EVENT && action != ASK_ATTRIBUTES) lift_managed_traps();
    if (families[action].before) families[action].before(call);
    if (is_timed()) timing_start(call);
}

bool hooks_retry(struct call *call) {
    return call->status == CUDA_ERROR_OUT_OF_MEMORY && keeps_state(call) &&
           (tensors_drain(context_current()) || guard_drain());
}

void hooks_after(struct call *call) {
    if (call->plain && call->status == 0 && call->deepest_action == OTHER && options.log != LOG_CALLS) {
        current_call = call->outer;
        return;
    }
    enum action action = call->request.action;
    if (call->status == 0 && !state_is_inherited) record_new_handles(call);
    if (keeps_state(call)) {
        if (action == INITIALIZE && call->status == 0) driver_started = true;
        if (is_timed()) timing_stop(call);
        if (families[action].after) families[action].after(call);
        watch_for_fault(call, false);
        report_damage();
    }
    call->status = native_status(call->status);
    if (!call->outer) {
        check_outcome(call);
        if (options.log == LOG_CALLS) log_call(call);
        launch_release(call->launch);
    }
    current_call = call->outer;
}

bool hooks_cuda_used(void) { return user == getpid(); }

int hooks_finish(int status, bool crashed) {
    if (!hooks_cuda_used()) return status;
    if (!crashed) wait_catch_up(NULL, NULL);
    if (!state_is_inherited) {
        inspections_collect(true);
        report_damage();
    }
    if (!atomic_flag_test_and_set(&finished)) {
        watchdog_stop();

        check_outcomes_at_end();
        verdict_finish(crashed || status != 0);
        if (is_timed() && !state_is_inherited) timing_collect();
        if (options.audit && !state_is_inherited) audit_print();
        summary_print();
    }
    return findings_status(status);
}

void hooks_after_fork(void) {
    user = 0;
    state_is_inherited = driver_started;
    atomic_flag_clear(&finished);
    findings_forget();
    verdict_forget();
    summary_forget();
    log_forget();
    wait_forget();
    check_forget_outcomes();
    sharing_after_fork();
    lift_all_traps();
}
