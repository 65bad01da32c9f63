#include "check/check.h"
#include "common/options.h"
#include "device/race_shadow.h"
#include "guard/emulate.h"
#include "guard/padding_traps.h"
#include "guard/pools.h"
#include "guard/reclaim.h"
#include "guard/sharing.h"
#include "guard/untouched.h"
#include "hooks/families.h"
#include "launch/fault.h"
#include "launch/pending.h"
#include "launch/results.h"
#include "launch/run.h"
#include "probes/marking_copy.h"
#include "probes/stored_nans.h"
#include "probes/timing.h"
#include "real/objects.h"

#include "device/shadows.h"
#include "probes/instrument.h"
#include "state/devices.h"
#include "state/graphs.h"
#include "state/handles.h"

#include <unistd.h>

typedef void hook(struct call *call);

static const struct family {
    hook *check, *before, *after;
} families[ACTION_COUNT] = {
    [INITIALIZE] = {NULL, before_initialize, after_initialize},
    [CONTROL_DUMPS] = {NULL, before_control_dumps, NULL},
    [ALLOCATE] = {check_allocation, before_allocate, after_allocate},
    [RELEASE] = {check_release, before_release, after_release},
    [TRANSFER] = {check_transfer, emulate_transfer, after_transfer},
    [LAUNCH] = {NULL, before_launch, after_launch},
    [LAUNCH_UNSEEN] = {NULL, before_launch, after_launch},
    [LAUNCH_GRAPH] = {NULL, before_launch, after_launch},
    [AWAIT_OUTSIDE] = {NULL, NULL, after_await_outside},
    [RUN_ON_HOST] = {NULL, order_signal, after_await_outside},
    [SIGNAL_OUTSIDE] = {NULL, order_signal, NULL},
    [HIDE_ORDER] = {NULL, NULL, after_hide_order},
    [LOSE_TRACK] = {NULL, before_lose_track, NULL},
    [WAIT] = {NULL, NULL, after_wait},
    [RECORD_EVENT] = {NULL, before_record_event, after_event_call},
    [TIME_EVENTS] = {NULL, NULL, after_elapsed_time},
    [AWAIT_EVENT] = {NULL, NULL, after_event_call},
    [DESTROY] = {NULL, before_destroy, after_destroy},
    [END_CONTEXT] = {NULL, before_end_context, after_end_context},
    [BEGIN_CAPTURE] = {NULL, before_begin_capture, after_begin_capture},
    [END_CAPTURE] = {NULL, graphs_look_at_host_buffers, after_end_capture},
    [END_GRAPH] = {NULL, before_end_graph, NULL},
    [ADD_GRAPH_NODE] = {NULL, lend_to_graph_node, after_add_graph_node},
    [CHANGE_GRAPH_NODE] = {NULL, lend_to_graph_node, NULL},
    [SET_GRAPH] = {NULL, before_change_graph, after_set_graph},
    [SET_GRAPH_NODE] = {NULL, before_change_graph, after_set_graph_node},
    [ASK_FREE_MEMORY] = {NULL, before_ask_free_memory, NULL},
    [ASK_RANGE] = {NULL, emulate_range, NULL},
    [ASK_ATTRIBUTES] = {NULL, NULL, after_ask_attributes},
    [SET_ATTRIBUTE] = {NULL, emulate_attribute_change, after_set_attribute},
    [ASK_BACKING] = {NULL, emulate_backing, NULL},
    [ASK_POOL_USE] = {NULL, NULL, pools_hide_padding},
    [CREATE_POOL] = {NULL, NULL, after_create_pool},
    [ATTACH_MEMORY] = {NULL, emulate_attach, NULL},
    [EXPORT_MEMORY] = {NULL, sharing_export, after_share_memory},
    [EXPORT_BACKING] = {NULL, NULL, after_share_memory},
    [SET_PEER_ACCESS] = {NULL, before_set_peer_access, after_set_peer_access},
    [SET_POOL_ACCESS] = {NULL, before_set_pool_access, after_set_pool_access},
    [LOAD_MODULE] = {NULL, NULL, after_load_module},
    [FIND_MODULE] = {NULL, NULL, after_find_module},
    [FIND_KERNEL] = {NULL, NULL, after_find_kernel},
    [UNLOAD_MODULE] = {NULL, before_unload_module, after_unload_module},
};

static bool keeps_state(const struct call *call) {
    return call->info->layer == LAYER_DRIVER && !process_state.inherited;
}

static void judge_arguments(struct call *call, const struct family *family) {
    struct call *outermost = call_outermost(call);
    if (process_state.inherited || fault_left_pointer_unset()) return;
    check_handles(call);
    // An out-pointer is wrong with or without a GPU.
    if (!family->check || outermost->judged || (cuda_unavailable() && call->request.action != ALLOCATE))
        return;
    family->check(call);
    outermost->judged = call == outermost;
}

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
    // Other devices are given access to a pool, which a block from elsewhere would lack.
    if (request->memory.kind == MEMORY_POOL)
        return devices_visible() == 1 && !stream_is_capturing(call->stream);
    return request->memory.kind == MEMORY_DEVICE && !request->memory.size_out &&
           !framework_keeps_pool(framework_calling(call));
}

// cudart does these on first use, within whatever call comes first.
static bool is_preparation(enum action action) {
    return action == INITIALIZE || action == LOAD_MODULE || action == FIND_MODULE || action == FIND_KERNEL;
}

__attribute__((noinline)) static void check_and_prepare(struct call *call) {
    enum action action = call->request.action;
    struct call *outermost = call_outermost(call);
    call->for_tensor = is_for_tensor(call);

    judge_arguments(call, &families[action]);
    report_call_findings(call);
    halt_if_asked();
    if (!keeps_state(call) || (action == OTHER && !call->names_stream)) return;
    reclaim_await();
    if (action != ALLOCATE) padding_traps_lift((struct range){0, SIZE_MAX});
    call->captured = call->names_stream && !outermost->reported && stream_is_capturing(call->stream);
    if (call->request.blocking) call->pending_before = pending_position();
    shadows_before_call(call);
    order_note_host_reads();
    if (families[action].before) families[action].before(call);
    if (timing_is_on()) timing_before_call(call);
}

void hooks_before(struct call *call) {
    if (!process_state.user) process_state.user = getpid();
    call->outer = current_call;
    current_call = call;
    if (call->plain) return;
    enum action action = call->request.action;
    if (action == LAUNCH && call->request.launch.config) call_read_launch_config(call);
    if (!call->stream) call->stream = call->info->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (!call->outer && action != OTHER) call->has_brief_stack = is_frameworks_work(call);
    call->plain = action == TRANSFER && fast_transfer_before(call);
    if (call->plain) return;
    struct call *outermost = call_outermost(call);
    if (outermost->deepest_action == OTHER && !is_preparation(action)) outermost->deepest_action = action;
    // The driver's layer does all that a launch needs, but cudart may be the first to use a destroyed stream.
    bool is_done = action == LAUNCH && (call->info->layer == LAYER_DRIVER ? fast_launch_before(call)
                                                                          : call->stream == CU_STREAM_LEGACY);
    if (!is_done) check_and_prepare(call);
}

// An executable graph takes a number for each of its kernels as it is made.
static void count_drivers_grids(const struct request *request) {
    enum { ANY_NUMBER = 1 << 16 };
    if (request->action == TRANSFER) grids_count_possible(larger(request->transfer.batch, 1));
    if (request->action == SET_GRAPH || request->action == SET_GRAPH_NODE) grids_count_possible(ANY_NUMBER);
}

static bool give_shadows_back(const struct call *call) {
    if (call->captured) return false;
    results_collect(); // Launches that have ended still hold theirs.
    return instrument_give_memory_back(context_current()) || race_shadow_drain(context_current());
}

bool hooks_retry(struct call *call) {
    if (call->status == CUDA_SUCCESS) return false;
    if (call->request.action == LAUNCH && call->recorded &&
        run_original_instead(call, call_outermost(call)->launch))
        return true;
    return call->status == CUDA_ERROR_OUT_OF_MEMORY && keeps_state(call) &&
           (give_memory_back(call) || give_shadows_back(call));
}

static void judge_finished_work(struct call *call) {
    enum action action = call->request.action;
    bool has_waited = call->request.blocking && call->status == CUDA_SUCCESS;
    if (has_waited) pending_collect();
    fault_after_call(call);
    if (has_waited) results_report_damage();
    results_collect();
    races_judge(has_waited);
    host_races_judge(false);
    if (action == TRANSFER) look_for_short_grid(call);
    if (action == TRANSFER && has_waited) nans_check_download(call);
    if (has_waited) load_copies_if_idle();
}

__attribute__((noinline)) static void record_and_judge(struct call *call) {
    enum action action = call->request.action;
    if (call->status == 0 && !process_state.inherited) record_new_handles(call);
    if (keeps_state(call)) {
        if (action == INITIALIZE && call->status == 0) process_state.driver_started = true;
        if (timing_is_on()) timing_after_call(call);
        count_drivers_grids(&call->request);
        fast_launch_note_call(call);
        if (families[action].after) families[action].after(call);
        if (action != ALLOCATE && action != RELEASE) quiet_period_end();
        judge_finished_work(call);
    }
    call->status = native_status(call->status);
    report_call_findings(call);
    if (!call->outer) {
        follow_outcome(call);
        if (options.log == LOG_CALLS) log_call(call);
        halt_if_asked();
    }
}

static bool is_plain_success(const struct call *call) {
    return call->plain && call->status == 0 && call->deepest_action == OTHER && options.log != LOG_CALLS;
}

void hooks_after(struct call *call) {
    if (call->request.action == CONFIGURE_KERNEL) marking_copies_forget();
    if (call->known_site && call->status == 0) {
        // This is the driver's call, or the runtime's around it.
        if (call->info->layer == LAYER_DRIVER) fast_launch_after(call);
        if (call->outer && call->outer->request.action == LAUNCH) call->outer->known_site = call->known_site;
        if (!call->outer) verdict_progress();
    } else if (!is_plain_success(call)) {
        record_and_judge(call);
    }
    launch_release(call->launch);
    current_call = call->outer;
}
