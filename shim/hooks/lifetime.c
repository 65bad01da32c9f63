// The beginnings and ends of the driver, contexts, handles and captures.
#include "base/debugger.h"
#include "check/check.h"
#include "common/options.h"
#include "device/dump.h"
#include "guard/allocator.h"
#include "guard/keepers.h"
#include "hooks/families.h"
#include "real/driver.h"
#include "real/objects.h"
#include "report/summary.h"
#include "state/graphs.h"
#include "state/handles.h"
#include "state/symbols.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static pid_t final_checker;
static atomic_bool exiting;
static PER_THREAD bool making_own_calls;

// The driver calls this on the thread whose call failed.
static void hear_driver(void *unused, CUlogLevel level, char *message, size_t length) {
    (void)unused;
    if (level != CU_LOG_LEVEL_ERROR || (length > 10 && starts_with(message, "Returning "))) return;
    while (length > 0 && message[length - 1] == '\n') length--;
    if (current_call && !current_call->forwarding) return; // One of our own probes.
    if (current_call) {
        static PER_THREAD char storage[160];
        struct text reason = text_in(storage, sizeof storage);
        call_outermost(current_call)->reason = storage;
        text_add_untrusted(&reason, message, length);
    } else if (!making_own_calls &&
               !starts_with(message, "No CUDA context is current")) { // cudart asks, to find out.
        TEXT(said, 200);
        text_add_untrusted(&said, message, length);
        check_stray_message(said.data, stack_capture(RETURN_SLOT()));
    }
}

void hooks_register(struct call *call) {
    const struct memory_request *declared = &call->request.memory;
    if (call->request.action == DECLARE_SYMBOL)
        symbols_add((struct range){declared->address, declared->size}, declared->name);
    else if (options.audit && !call_is_from_nvidia(call) && !framework_calling(call))
        audit_declare(declared->name);
}

void before_initialize(struct call *call) {
    static atomic_flag listening = ATOMIC_FLAG_INIT;
    CUlogsCallbackHandle unused;
    if (!atomic_flag_test_and_set(&listening)) driver.cuLogsRegisterCallback(hear_driver, NULL, &unused);

    const struct object *caller = object_calling(call);
    if (call->outer || !caller || !caller->holds_runtime || caller->runtime_hooked || caller->from_nvidia)
        return;
    TEXT(name, 256);
    text_add_untrusted(&name, base_name(caller->path), strlen(base_name(caller->path)));
    summary_caveat("not checked: the runtime's own checks and errors in %s, which has no symbols; its driver "
                   "calls were checked",
                   name.length ? name.data : "the program");
}

void after_initialize(struct call *call) {
    if (call->status == CUDA_SUCCESS) dump_enable();
}

void before_control_dumps(struct call *call) {
    (void)call;
    dump_yield();
}

static void admit_what_is_skipped(void) {
    if (!options.sync)
        summary_caveat("not checked with sync=off: whatever depends on what a kernel changed: some races, "
                       "unwritten inputs, values");
    if (!options.sync && framework_pool_seen() && loaded_library_named("libtorch"))
        summary_caveat("not checked with sync=off and a pool: the arguments of PyTorch's own kernels, after "
                       "their first few launches");
    if (options.host_races && debugger_is_attached())
        summary_caveat("not checked under a debugger: races with the host, and hangs");
    if (options.guard == GUARD_OFF) summary_caveat("not checked with guard=off: overruns that do not fault");
    if (loaded_library_named("libmpi"))
        summary_caveat("not checked: device buffers handed to MPI while a kernel may still write them");
}

void check_all_contexts(const struct stack *at) {
    making_own_calls = true;
    wait_catch_up(NULL, NULL);
    for (struct context *context = contexts_newest(); context; context = context->next)
        inspection_sweep_context(context, at);
    watch_for_fault(NULL, inspections_outstanding());
    report_damage();
    making_own_calls = false;
}

static void run_final_checks(void) {
    if (final_checker != getpid()) return;
    exiting = true;
    lift_all_traps();
    check_all_contexts(NULL);
    if (inspections_outstanding()) summary_caveat("not checked: GPU work that was still running at exit");
    admit_what_is_skipped();
    check_leaks_at_exit();
}

void arrange_final_checks(void) {
    static atomic_flag arranged = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&arranged)) return;
    final_checker = getpid();
    // Registered after cudart's own handler, so it runs before that one.
    if (atexit(run_final_checks) != 0) summary_caveat("not checked: canaries at exit");
}

void before_end_context(struct call *call) {
    const struct context_request *request = &call->request.context;
    call->context = request->context ? context_known(request->context) : context_primary(request->device);
    // A release seldom ends the context, and libraries make many.
    if (call->context) lift_all_traps();
    if (!call->context || call->request.probe) return;
    inspection_sweep_context(call->context, call_stack(call));
    watch_for_fault(call, inspections_outstanding());
    report_damage();
}

void after_end_context(struct call *call) {
    const struct context_request *request = &call->request.context;
    struct context *context = call->context;
    unsigned flags;
    int active = 0;
    if (!context || call->status != CUDA_SUCCESS) return;
    if (call->request.probe && !driver.cuDevicePrimaryCtxGetState(request->device, &flags, &active) && active)
        return;
    context->ended = true;
    inspections_drop(context);
    // cudart lets go of its context at exit, which frees nothing as far as the program is concerned.
    if (call->request.probe && exiting) return;
    order_device_wait(context);
    allocations_end_context(context, call_stack(call));
    handles_end_context(context, call_stack(call));
    guard_end_context(context);
}

void record_new_handles(struct call *call) {
    for (const struct argument *argument = call->arguments; argument < call->arguments + call->argument_count;
         argument++) {
        const uintptr_t *out =
            value_is_handle_out(argument->type) ? (const uintptr_t *)load_word(argument->value) : NULL;
        if (out && *out) handles_create((enum value_type)(argument->type - 'A' + 'a'), *out);
    }
}

// Recorded first, because another thread may be given the same handle as soon as it is free.
void before_destroy(struct call *call) {
    uintptr_t handle = load_word(call->arguments[0].value);
    if (call_outermost(call)->reported) return;
    if (call->arguments[0].type == VALUE_GRAPH) {
        graphs_destroy((CUgraphExec)handle);
        if (options.tensors) keepers_destroy_graph(handle, call_stack(call));
    }
    handles_set_destroyed(handle, call_stack(call));
    order_destroy(call);
    call->recorded = true;
}

void after_destroy(struct call *call) {
    if (call->arguments[0].type == VALUE_ARRAY) order_device_wait(context_current()); // It is a free.
    if (call->recorded && call->status != CUDA_SUCCESS)
        handles_set_destroyed(load_word(call->arguments[0].value), NULL);
}

void before_begin_capture(struct call *call) {
    (void)call;
    streams_count_capture(+1);
    if (options.tensors) keepers_begin_capture();
}

void after_begin_capture(struct call *call) {
    if (call->status == CUDA_SUCCESS) return;
    streams_count_capture(-1);
    if (options.tensors) keepers_end_capture(NULL, call_stack(call));
}

void after_end_capture(struct call *call) {
    if (!call->captured || stream_is_capturing(call->stream)) return;
    streams_count_capture(-1);
    const CUgraph *graph = call->status == CUDA_SUCCESS ? call->request.graph.captured : NULL;
    if (options.tensors) keepers_end_capture(graph ? *graph : NULL, call_stack(call));
}

void before_end_graph(struct call *call) {
    if (options.tensors) keepers_destroy_graph((uintptr_t)call->request.graph.graph, call_stack(call));
}
