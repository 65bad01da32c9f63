// Launches of kernels and graphs, and the bounded wait after each kernel.
#include "check/check.h"
#include "device/disturb.h"
#include "device/dump.h"
#include "device/errand.h"
#include "guard/disguise.h"
#include "hooks/families.h"
#include "options/options.h"

#include "real/objects.h"
#include "report/summary.h"
#include "state/graphs.h"
#include "state/handles.h"

#include <stdatomic.h>

#define SHORTEST_WAIT (2 * MILLISECOND)

static struct launch *new_launch(const struct request *request) {
    if (request->action == LAUNCH_GRAPH) return graphs_launch(request->graph.executable);
    return request->action == LAUNCH ? launch_of_kernel(&request->launch)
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

void before_launch(struct call *call) {
    struct call *outermost = call_outermost(call);
    struct launch *launch = new_launch(&call->request);
    if (!launch) return;
    launch_release(outermost->launch);
    outermost->launch = launch;
    launch->stream = call->stream;
    if (!call->captured) launch->number = summary_count(TALLY_LAUNCHES);
    // After a finding about the stream itself, even asking about it could crash.
    if (outermost->reported) return;

    launch->context = context_of_stream(call->stream);
    if (!launch->context || launch->context->fatal_status) return;
    launch->from_nvidia = is_vendors(call, launch);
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
    if (!is_waited_for(launch)) return;
    values_before_launch(launch);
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
        if (reference->certain || !reference->written)
            allocations_update(reference->block.start, record_use, &(struct use){launch, reference});
}

// A kernel may be waiting for something that the program does only once this launch has returned.
// So the wait is bounded, a kernel that has outlasted it once is not waited for again, and nor is
// anything while such a kernel runs. Its receipt is still collected later.
static bool wait_for(const struct launch *launch, inspection_id inspection) {
    static _Atomic uint64_t patience = LONGEST_WAIT;
    struct kernel *kernel = launch->kernel;
    if (inspections_abandoned()) inspections_collect(true);
    // NCCL hands a collective's work to its proxy thread only after the launch.
    if (kernel && (kernel->outlasted_wait || launch_is_collective(launch))) {
        inspection_abandon(inspection);
        return true;
    }
    if (inspections_abandoned() || inspection_await(inspection, launch->context, patience)) return true;
    if (kernel) kernel->outlasted_wait = true;
    patience = larger(patience / 2, SHORTEST_WAIT);
    inspection_abandon(inspection);
    return false;
}

static void follow(struct call *call, struct launch *launch) {
    bool waits = is_waited_for(launch);
    inspection_id inspection = 0;
    observe_after(&observation, launch);
    values_after_launch(launch);
    if (waits)
        inspection = inspection_follow(launch);
    else
        inspection_follow_lazily(launch);

    // From here to the wait, our work overlaps the kernel's.
    launch->stack = call_stack(call);
    log_launch(launch);
    record_uses(launch);
    remember_launch(launch);
    watchdog_start();
    if (waits) {
        bool finished = inspection && wait_for(launch, inspection);
        inspections_collect(observation.count > 0 || values_are_read());
        if (dump_enabled() && inspection ? inspections_outstanding() && dump_is_coming() : !finished)
            watch_for_fault(call, true);
    }
    order_launch(call, launch, &observation);
    if (waits) values_conclude_launch(call, launch);
}

void after_launch(struct call *call) {
    struct launch *launch = call_outermost(call)->launch;
    if (!launch) return;
    if (call->status == CUDA_SUCCESS && call->recorded) {
        follow(call, launch);
    } else {
        launch->stack = call_stack(call);
        log_launch(launch);
    }
    observe_finish(&observation);
    values_finish_launch();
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
