// Launches of kernels and graphs.
#include "check/check.h"
#include "common/options.h"
#include "device/disturb.h"
#include "device/dump.h"
#include "device/errand.h"
#include "guard/disguise.h"
#include "hooks/families.h"

#include "real/objects.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "state/describe.h"
#include "state/graphs.h"
#include "state/handles.h"

#include <stdatomic.h>

static struct launch *new_launch(const struct request *request, bool routine) {
    // Finding a kernel's blocks is half of what a launch costs with sync=off, and a pool's blocks tell
    // little.
    bool skim = routine && !options.sync && framework_pool_seen();
    if (request->action == LAUNCH_GRAPH) return graphs_launch(request->graph.executable);
    return request->action == LAUNCH ? launch_of_kernel(&request->launch, skim)
                                     : launch_of_references("a kernel", NULL, 0);
}

static bool is_waited_for(const struct launch *launch) {
    return options.sync && (!launch->graph || values_are_read()) && launch_is_selected(launch);
}

bool is_vendors(struct call *call, const struct launch *launch) {

    return launch->kernel && (launch->kernel->from_nvidia || call_is_from_nvidia(call));
}

// Launches do not nest, so one for each thread is enough.
static PER_THREAD struct observation observation;
static PER_THREAD struct flight flight;

// A recording and a disturbed kernel need the GPU to themselves, and a halt or a break must come in the very
// call.
static bool is_routine(const struct stack *site) {
    enum { CLOSELY_FOLLOWED = 8 };
    bool never = options.sync &&
                 (*options.record || options.disturb || options.breaks.at_findings || options.halt_on_error);
    if (site->launches >= CLOSELY_FOLLOWED) return !never;
    ((struct stack *)site)->launches++;
    return false;
}

void before_launch(struct call *call) {
    struct call *outermost = call_outermost(call);
    bool routine = !call->captured && is_routine(call_stack(call));
    struct launch *launch = new_launch(&call->request, routine);
    if (!launch) return;
    launch->routine = routine;
    launch_release(outermost->launch);
    outermost->launch = launch;
    launch->stream = call->stream;
    launch->paused = verdict_is_paused();
    launch->stack = call_stack(call);
    if (!call->captured) launch->number = summary_count(TALLY_LAUNCHES);
    if (launch->kernel && launch->kernel->breaks && (call->captured || launch_is_selected(launch)))
        verdict_break(launch_title(launch).text, launch->stack);
    // After a finding about the stream itself, even asking about it could crash.
    if (outermost->reported) return;

    launch->context = context_of_stream(call->stream);
    if (!launch->context || launch->context->fatal_status) return;
    launch->from_nvidia = is_vendors(call, launch);

    wait_catch_up(call, launch);
    if (launch->graph) check_graph_launch(call, launch);
    if (call->captured || launch_is_selected(launch)) check_launch(call, launch);
    if (launch->from_nvidia) disguise_for_vendor(launch);
    if (call->captured) return;
    arrange_final_checks();
    call->recorded = context_equip(launch->context);
    if (!call->recorded) return;
    inspection_send_passengers(is_waited_for(launch) ? NULL : launch);
    inspection_prepare(launch);
    observe_before(&observation, call, launch);
    flight.launch = launch;
    flight.scans.before = flight.scans.after = NULL;
    if (!is_waited_for(launch)) return;
    values_before_launch(&flight);
    if (options.disturb && launch->kernel && stack_is_sampled(call_stack(call)))
        disturb_before_launch(launch->context, launch->stream);
}

struct use {
    const struct launch *launch;
    const struct reference *reference;
};

static void record_use(struct allocation *allocation, const void *state) {
    const struct use *use = state;
    struct contents *contents = &allocation->contents;
    if (!use->reference->read_only) {
        contents->first_written_by_kernel |= !contents->written_otherwise && !contents->uploaded;
        contents->written_otherwise = true;
        contents->missed_launch = 0;
    }
    if (!use->launch->kernel || !use->reference->certain) return;
    contents->element_size = use->launch->kernel->parameters[use->reference->parameter].type.element_size;
    contents->format = use->launch->kernel->parameters[use->reference->parameter].type.format;
    contents->counted_in_elements =
        contents->element_size > 1 &&
        launch_has_integer(use->launch, allocation->range.size / contents->element_size);
}

void record_uses(const struct launch *launch) {
    for (const struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++)
        if (reference->certain ? !(launch->routine && reference->read_only) : !reference->written)
            allocations_update(reference->block.start, record_use, &(struct use){launch, reference});
}

static void follow(struct call *call, struct launch *launch) {
    bool waits = is_waited_for(launch);
    observe_after(&observation, launch);
    values_after_launch(&flight);
    if (waits)
        flight.inspection = inspection_follow(launch);
    else
        inspection_follow_lazily(launch);

    // From here to the wait, our work overlaps the kernel's.
    log_launch(launch);
    record_uses(launch);
    remember_launch(launch);
    watchdog_start();
    bool trails =
        waits && launch->routine && flight.inspection && !observation.count && !launch_may_await_host(launch);
    if (waits && !trails) wait_now(call, &flight, observation.count > 0 || values_are_read());
    order_launch(call, launch, &observation);
    if (trails)
        wait_later(call, flight);
    else if (waits)
        values_conclude_launch(&flight);
}

void after_launch(struct call *call) {
    struct launch *launch = call_outermost(call)->launch;
    if (!launch) return;
    if (options.audit) audit_launch(launch, call->status != CUDA_SUCCESS);
    if (call->status == CUDA_SUCCESS && call->recorded) {
        follow(call, launch);
    } else {
        log_launch(launch);
        if (call->recorded) values_abandon_launch(&flight);
    }
    observe_finish(&observation);
    if (call->status != CUDA_SUCCESS || !call->captured) return;
    record_uses(launch);
    note_captured_node(call);
}

void after_await_outside(struct call *call) {
    if (call->status != CUDA_SUCCESS || call->captured) return;
    if (call->request.action == AWAIT_OUTSIDE) order_give_up("a stream that waits for a flag or a semaphore");
    struct context *context = context_of_stream(call->stream);
    struct launch *marker = context && context_own_stream(context) ? launch_of_references("", NULL, 0) : NULL;
    if (!marker) return;
    marker->context = context;
    marker->stream = call->stream;
    inspection_abandon(inspection_follow(marker));
    launch_release(marker);
}
