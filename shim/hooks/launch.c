// Launches of kernels and graphs: what is recorded and checked. launch/ decides how each is run.
#include "check/check.h"
#include "common/options.h"
#include "device/resources.h"
#include "guard/emulate.h"
#include "guard/peers.h"
#include "hooks/families.h"
#include "launch/run.h"
#include "probes/timing.h"
#include "real/objects.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "state/audit.h"
#include "state/budget.h"
#include "state/describe.h"
#include "state/graphs.h"
#include "state/handles.h"

// Some of PyTorch's own kernels are outside its namespace.
static void note_caller(struct call *call, struct kernel *kernel) {
    const struct object *caller = object_calling(call);
    if (caller && starts_with(base_name(caller->path), "libtorch_cuda")) kernel->from_framework = true;
    if (caller && strstr(caller->path, "-packages/")) kernel->from_wheel = true;
}

// Finding a kernel's blocks is half of what a launch costs, and a pool's blocks tell little.
static bool may_skip_arguments(struct call *call, struct kernel *kernel) {
    bool are_shown = options.log > LOG_DISTINCT || timing_is_on() || *options.crash_dir;
    if (!framework_pool_seen() || options.tensors || values_are_read() || are_shown) return false;
    if (options.instrument != INSTRUMENT_OFF && !module_of_kernel(kernel)->no_image) return false;
    // NVIDIA's kernels need readable bytes past their operands, which the libraries' blocks have from the
    // start.
    return kernel->from_framework || (is_from_nvidia(call, kernel) && allocations_all_by_libraries());
}

static struct launch *new_launch(struct call *call) {
    const struct request *request = &call->request;
    struct kernel *kernel = request->action == LAUNCH ? kernel_of(request->launch.function) : NULL;
    bool repeated =
        !call->captured && budget_is_repeat((struct sample_key){new_launch, kernel, call_stack(call)});
    if (!repeated && kernel) note_caller(call, kernel);
    bool skips = repeated && kernel && may_skip_arguments(call, kernel);
    struct launch *launch = request->action == LAUNCH_GRAPH ? graphs_launch(request->graph.executable)
                            : request->action == LAUNCH ? launch_of_kernel(kernel, &request->launch, !skips)
                                                        : launch_of_references("a kernel", NULL, 0);
    if (!launch) return NULL;
    launch->repeated = repeated;
    launch->stream = call->stream;
    launch->paused = verdict_is_paused();
    launch->stack = call_stack(call);
    if (!call->captured) launch->number = summary_count(TALLY_LAUNCHES);
    return launch;
}

// An argument with no type proves nothing, so the kernel is to be checked inside.
static void suspect_if_given_freed_tensor(const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count && !launch_is_from_library(launch); i++)
        if (launch->references[i].is_tensor && launch->references[i].freed) budget_suspect(launch->kernel);
}

void before_launch(struct call *call) {
    struct call *outermost = call_outermost(call);
    struct launch *launch = new_launch(call);
    if (!launch) return;
    launch_release(outermost->launch);
    outermost->launch = launch;
    if (launch->kernel && launch->kernel->breaks && (call->captured || launch_is_selected(launch)))
        verdict_break(launch_title(launch).text, launch->stack);
    // After a finding about the stream itself, even asking about it could crash.
    if (outermost->reported || process_state.lost_track) return;

    launch->context = context_of_stream(call->stream);
    if (!launch->context || launch->context->fatal_status) return;
    launch->from_nvidia = is_from_nvidia(call, launch->kernel);
    operators_name_launch(launch);
    if (launch->graph) check_graph_launch(call, launch);
    if (call->captured || (!launch->skips_arguments && launch_is_selected(launch)))
        check_launch(call, launch);
    const struct reference *borrowed = peers_end_loans(launch);
    if (borrowed && launch->kernel) check_borrowed_argument(call, launch, borrowed);
    report_call_findings(call);
    if (launch->from_nvidia) allow_vendor_overreads(launch);
    if (call->captured) return;
    arrange_final_checks();
    call->recorded = context_load_resources(launch->context);
    if (!call->recorded) return;
    operators_before_launch(launch);
    suspect_if_given_freed_tensor(launch);
    run_before(call, launch);
}

bool is_from_nvidia(struct call *call, const struct kernel *kernel) {
    if (!kernel) return call->request.action == LAUNCH && call_is_from_nvidia(call);
    return kernel->from_nvidia || call_is_from_nvidia(call);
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

static void record_capture(struct allocation *tensor, const void *unused) {
    (void)unused;
    tensor->capture = streams_latest_capture();
}

void record_uses(const struct launch *launch) {
    for (const struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++) {
        // A word within a struct may be left over from another launch, but a whole argument is meant.
        if ((reference->is_tensor || options.tensors) && !launch->number && launch->kernel &&
            launch_reference(launch, reference->parameter) &&
            (reference->certain || !launch_is_from_library(launch)))
            allocations_update(reference->block.start, record_capture, NULL);
        if (reference->certain ? !(launch->repeated && reference->read_only) : !reference->written)
            allocations_update(reference->block.start, record_use, &(struct use){launch, reference});
    }
}

void after_launch(struct call *call) {
    struct launch *launch = call_outermost(call)->launch;
    if (!launch) return;
    if (options.audit) audit_launch(launch, call->status != CUDA_SUCCESS);
    log_launch(launch);
    if (call->status == CUDA_SUCCESS && (call->recorded || call->captured)) {
        record_uses(launch);
        graphs_note_captured(call);
        order_launch(call, launch);
        operators_note_launch(launch);
    }
    if (!call->recorded) return;
    run_after(call, launch);
    if (call->status == CUDA_SUCCESS) fast_launch_learn(call, launch);
}

void after_await_outside(struct call *call) {
    if (call->status != CUDA_SUCCESS || call->captured) return;
    if (call->request.action == AWAIT_OUTSIDE) order_await_outside(call);
    run_note_stall(call);
}
