#include "launch/run.h"

#include "device/dump.h"
#include "launch/crash_dir.h"
#include "launch/fault.h"
#include "launch/markers.h"
#include "launch/plan.h"
#include "launch/probes.h"
#include "launch/unchecked.h"
#include "launch/visibility.h"
#include "launch/watchdog.h"
#include "state/budget.h"

static void forward(struct call *call, CUfunction function, void **arguments, void **extra) {
    const struct launch_request *request = &call->request.launch;
    *request->forwarded.function = function;
    *request->forwarded.arguments = arguments;
    if (request->forwarded.extra) *request->forwarded.extra = extra;
}

void run_before(struct call *call, struct launch *launch) {
    pending_collect();
    plan_launch(launch, pending_ahead_of(launch));
    if (launch->plan.marker_first == MARKER_IN_LAUNCH)
        carry_marker(launch);
    else if (launch->plan.marker_first)
        mark_stream(launch->context, launch->stream, launch->plan.marker_first);
    probes_before(launch);
    if (!launch->graph) launch->grids = grids_count_launch();
    if (launch->plan.function) forward(call, launch->plan.function, launch->plan.arguments, NULL);
}

bool run_original_instead(struct call *call, struct launch *launch) {
    if (!launch->plan.function) return false;
    const struct launch_request *request = &call->request.launch;
    forward(call, request->function, request->arguments, request->extra);
    launch->plan.function = NULL;
    return true;
}

static void await(struct call *call, struct launch *launch, const struct device_job *marker) {
    uint64_t start = clock_now();
    bool ended = device_job_await(marker, plan_patience(launch));
    budget_charge(clock_now() - start);
    pending_collect();
    bool stopped_early = !ended && clock_now() - start < plan_patience(launch);
    if (dump_enabled() && marker && !stopped_early ? pending_any() && dump_is_coming() : !ended)
        fault_find(call);
    if (!ended && marker && !launch->context->fatal_status) plan_note_outlasted(launch);
}

// Most launches need no marker of their own yet. No other thread could put one into a per-thread stream.
static bool is_marked_at_once(const struct launch *launch) {
    const struct plan *plan = &launch->plan;
    return plan->follow == FOLLOW_AT_ONCE &&
           (plan->wait || plan->probes_after || plan->may_block || launch->stream == CU_STREAM_PER_THREAD);
}

void run_after(struct call *call, struct launch *launch) {
    count_carried_marker(launch, call->status == CUDA_SUCCESS);
    if (call->status != CUDA_SUCCESS) {
        probes_finish(launch, false);
        return;
    }
    bool at_once = is_marked_at_once(launch);
    launch->in_after_steps = at_once;
    pending_add(launch);
    struct device_job *marker = at_once ? mark_launch(launch) : NULL;
    if (at_once) launch->in_after_steps = false;
    remember_launch(launch);
    unchecked_note_launch(launch);
    watchdog_start();
    if (launch->plan.wait) await(call, launch, marker);
    device_job_release(marker);
}

void run_note_stall(struct call *call) {
    struct context *context = context_of_stream(call->stream);
    struct launch *stall = context && context_own_stream(context) ? launch_of_references("", NULL, 0) : NULL;
    visibility_note_observer();
    if (!stall) return;
    stall->context = context;
    stall->stream = call->stream;
    stall->plan.may_block = true;
    pending_add(stall);
    launch_release(stall);
}
