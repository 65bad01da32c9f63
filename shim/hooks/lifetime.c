// The beginnings and ends of the driver, contexts, handles and captures.

#include "base/lock.h"
#include "check/check.h"
#include "common/options.h"
#include "device/copy_loader.h"
#include "device/dump.h"
#include "device/shadows.h"
#include "guard/canaries.h"
#include "guard/graph_pins.h"
#include "guard/peers.h"
#include "guard/release.h"
#include "guard/trappable.h"
#include "hooks/families.h"
#include "launch/markers.h"
#include "launch/visibility.h"
#include "probes/checked_graphs.h"
#include "probes/marking_copy.h"
#include "real/driver.h"
#include "real/objects.h"
#include "real/program_code.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "state/audit.h"
#include "state/devices.h"
#include "state/graphs.h"
#include "state/handles.h"
#include "state/symbols.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static void judge_stray_message(const char *message, const struct stack *stack) {
    struct finding finding;
    if (check_stray_message(message, stack, &finding))
        report(&finding);
    else
        summary_caveat("not judged, as the program may have handled it: \"%s\", at %s", message,
                       PLACE(stack));
}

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
    } else if (!is_checking_all() &&
               !starts_with(message, "No CUDA context is current")) { // cudart asks, to find out.
        TEXT(said, 200);
        text_add_untrusted(&said, message, length);
        judge_stray_message(said.data, stack_capture(RETURN_SLOT()));
    }
}

static void declare_managed_variable(void) {
    visibility_note_observer();
    note_managed_variable();
}

void hooks_register(struct call *call) {
    const struct memory_request *declared = &call->request.memory;
    if (call->request.action == DECLARE_SYMBOL)
        symbols_add((struct range){declared->address, declared->size}, declared->name);
    else if (call->request.action == DECLARE_MANAGED_SYMBOL)
        declare_managed_variable();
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
    if (!caller->framework) program_note_unreadable();
    TEXT(name, 256);
    text_add_untrusted(&name, base_name(caller->path), strlen(base_name(caller->path)));
    summary_caveat("not checked: the runtime's own checks and errors in %s, which has no symbols; its driver "
                   "calls were checked",
                   name.length ? name.data : "the program");
}

void after_initialize(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    // Only a runtime that we hook shows whether the program calls cudaSetDevice.
    if (!call->outer && !call_is_from_nvidia(call)) program_note_ability(CAN_CHOOSE_DEVICE);
    dump_enable();
    compile_ahead(call);
}

void lose_track(const char *cause) {
    static char unchecked[200];
    if (atomic_exchange(&process_state.lost_track, true)) return;
    struct text text = text_in(unchecked, sizeof unchecked);
    text_add(&text, "all that followed the program's use of %s, which this cudaguard does not follow", cause);
    summary_incomplete(unchecked);
    verdict_pause(true);
    order_give_up(cause);
    lift_all_traps();
    shadows_give_up();
    guard_forget_padded();
}

void before_lose_track(struct call *call) { lose_track(call_name_of(call->info).text); }

void before_control_dumps(struct call *call) {
    (void)call;
    dump_yield();
}

static void forget_streams(struct streams which) {
    HOLD(LOCK_STREAM_USE);
    pending_forget_streams(which);
}

void before_end_context(struct call *call) {
    const struct context_request *request = &call->request.context;
    call->context = request->green     ? context_of_green(request->green)
                    : request->context ? context_known(request->context)
                                       : context_primary(request->device);
    // A release seldom ends the context, and libraries make many.
    if (call->context) lift_all_traps();
    if (call->context && !call->request.probe) check_contexts(call->context, call, call_stack(call));
    if (call->context && !call->request.probe) forget_streams((struct streams){call->context});
}

void after_end_context(struct call *call) {
    const struct context_request *request = &call->request.context;
    struct context *context = call->context;
    unsigned flags;
    int active = 0;
    if (!context || call->status != CUDA_SUCCESS) return;
    if (call->request.probe && !driver.cuDevicePrimaryCtxGetState(request->device, &flags, &active) && active)
        return;
    // The context had to be current, and stays so unless it has ended.
    if (request->may_survive && context_current() == context) return;
    context->ended = true;
    marking_copies_forget();
    pending_drop(context);
    canary_jobs_drop(context);
    // cudart lets go of its context at exit, which frees nothing as far as the program is concerned.
    if (call->request.probe && is_exiting()) return;
    if (context->parent) return; // Its memory is the parent's, and its streams can still be destroyed.
    order_device_wait(context);
    allocations_end_context(context, call_stack(call));
    handles_end_context(context, call_stack(call));
    modules_end_context(context);
    loader_drop_obsolete();
    guard_end_context(context);
    if (devices_share_memory()) peers_update_all();
}

void record_new_handles(struct call *call) {
    for (const struct argument *argument = call->arguments; argument < call->arguments + call->argument_count;
         argument++) {
        const uintptr_t *out =
            value_is_handle_out(argument->type) ? (const uintptr_t *)load_word(argument->value) : NULL;
        if (out && *out)
            handles_create((enum value_type)(argument->type - 'A' + 'a'), *out,
                           devices_visible() > 1 ? call_stack(call) : NULL);
    }
}

// Recorded first, because another thread may be given the same handle as soon as it is free.
void before_destroy(struct call *call) {
    uintptr_t handle = load_word(call->arguments[0].value);
    if (call_outermost(call)->reported) return;
    if (call->arguments[0].type == VALUE_STREAM) {
        if (may_follow_at_once()) mark_stream(NULL, (CUstream)handle, MARKER_KERNEL);
        forget_streams((struct streams){NULL, (CUstream)handle});
    }
    if (call->arguments[0].type == VALUE_GRAPH) {
        graphs_destroy((CUgraphExec)handle);
        checked_graph_forget((CUgraphExec)handle);
        if (options.tensors) graph_pins_destroy_graph(handle, call_stack(call));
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
    if (may_follow_at_once() && !call_outermost(call)->reported)
        mark_stream(NULL, call->stream, MARKER_KERNEL);
    {
        HOLD(LOCK_STREAM_USE);
        streams_count_capture(+1);
    }
    if (options.tensors) graph_pins_begin_capture();
    operators_keep_watching();
}

void after_begin_capture(struct call *call) {
    if (call->status == CUDA_SUCCESS) return;
    streams_count_capture(-1);
    if (options.tensors) graph_pins_end_capture(NULL, call_stack(call));
}

void after_end_capture(struct call *call) {
    if (!call->captured || stream_is_capturing(call->stream)) return;
    streams_count_capture(-1);
    const CUgraph *graph = call->status == CUDA_SUCCESS ? call->request.graph.captured : NULL;
    if (options.tensors) graph_pins_end_capture(graph ? *graph : NULL, call_stack(call));
}

void before_end_graph(struct call *call) {
    if (options.tensors) graph_pins_destroy_graph((uintptr_t)call->request.graph.graph, call_stack(call));
}

// Another process can then watch the memory.
void after_share_memory(struct call *call) {
    note_handed_on(call->request.memory.address);
    visibility_note_observer();
}
