// Calls that failed, and what the program did about it.
#include "base/host_memory.h"
#include "check/explain.h"
#include "real/driver.h"
#include "real/objects.h"
#include "report/summary.h"

#include <stdatomic.h>

// The runtime and the driver number their errors alike.
static const struct advice {
    int status;
    const char *help;
} advice[] = {
    {cudaErrorMemoryAllocation,
     "ask for less or free something first; nvidia-smi shows what other processes hold"},
    {cudaErrorInitializationError, "CUDA cannot be used in a forked child once its parent has used it; start "
                                   "the child with exec or \"spawn\""},
    {cudaErrorInvalidPitchValue, "a pitch is in bytes, and is at least the width of a row"},
    {cudaErrorInvalidMemcpyDirection,
     "the direction does not suit this call; cudaMemcpyDefault works it out from the pointers"},
    {cudaErrorInsufficientDriver,
     "kernels need an NVIDIA GPU, and a driver at least as new as the CUDA toolkit; see nvidia-smi"},
    {cudaErrorStubLibrary, "the toolkit's stub libcuda is loaded; take its folder out of LD_LIBRARY_PATH"},
    {cudaErrorNoDevice, "kernels need an NVIDIA GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES"},
    {cudaErrorInvalidDevice, "devices count from 0, among those that CUDA_VISIBLE_DEVICES allows"},
    {cudaErrorNoKernelImageForDevice, "the program has no code for this GPU; build with -arch=native"},
    {cudaErrorInvalidResourceHandle,
     "a stream or event was never created, or an event was never recorded, or belongs to another device"},
    {cudaErrorNotReady, "wait for the later event with cudaEventSynchronize first"},
    {cudaErrorStreamCaptureUnsupported,
     "this call is not allowed during a stream capture; move it before the capture"},
    {cudaErrorStreamCaptureImplicit,
     "stream 0 cannot be used during the capture of a blocking stream; pass the capturing stream"},
    {cudaErrorStreamCaptureUnjoined,
     "every stream that joined the capture must rejoin the first, through an event, before it ends"},
};

static bool means_no_cuda(int status) {
    return status == cudaErrorInsufficientDriver || status == cudaErrorNoDevice ||
           status == cudaErrorStubLibrary || status == cudaErrorSystemDriverMismatch ||
           status == cudaErrorInitializationError;
}

// Set while CUDA as a whole is unusable, when every pointer is rubbish and no later failure is news.
static _Atomic int hopeless_status;

bool check_is_pointless(void) { return hopeless_status != 0; }

void check_forget_outcomes(void) { hopeless_status = 0; }

static bool is_harmless(const struct call *call) {
    switch (call->status) {
    case cudaErrorNotReady: return !strstr(call->info->symbol, "ElapsedTime");
    case cudaErrorCudartUnloading: // A destructor that runs after cudart's own.
    case cudaErrorPeerAccessAlreadyEnabled:
    case cudaErrorPeerAccessNotEnabled:
    case cudaErrorHostMemoryAlreadyRegistered: return true;
    default: return call->request.probe;
    }
}

static bool is_work(enum action action) {
    return action == ALLOCATE || action == TRANSFER || action == LAUNCH || action == LAUNCH_GRAPH;
}

static void explain_any_failure(struct finding *finding, struct call *call) {
    const struct request *request = &call->request;
    enum layer layer = call->info->layer;
    start_about_call(finding, RULE_FAILED_CALL, call, "failed with %s: %s", status_name(layer, call->status),
                     status_meaning(layer, call->status));
    // Hints, queries and settings can fail without harm, so ignoring those is only likely a bug.
    if (!is_work(call->deepest_action) && call->deepest_action != RELEASE && call->deepest_action != WAIT)
        finding->severity = SEVERITY_WARNING;
    if (request->action == ALLOCATE && (ptrdiff_t)request->memory.size < 0) {
        finding->rule = RULE_BAD_SIZE;
        finding_help(finding,
                     "the size is negative (%ld): an int has probably overflowed; compute sizes in size_t",
                     (long)request->memory.size);
        return;
    }
    FOR_EACH_ITEM (entry, advice) {
        if (entry->status == call->status) finding_help(finding, "%s", entry->help);
    }
    if (request->action == ALLOCATE && !means_no_cuda(call->status))
        finding_note(finding, "it asked for %zu B", request->memory.size);
    if (call->reason) finding_note(finding, "the driver says: %s", call->reason);
}

static uintptr_t symbol_given(const struct request *request) {
    if (request->action == FIND_SYMBOL) return request->memory.address;
    if (request->action != TRANSFER) return 0;
    const struct transfer *transfer = &request->transfer.only;
    return transfer->to.space == SPACE_SYMBOL ? transfer->to.address : transfer->from.address;
}

static void explain_failure(struct finding *finding, struct call *call) {
    const struct request *request = &call->request;
    bool usable = !means_no_cuda(call->status);
    if (explain_ruined_capture(finding, call)) return;
    if (breaks_capture(call->status)) {
        explain_any_failure(finding, call);
        finding->rule = RULE_BROKEN_CAPTURE;
        finding->severity = SEVERITY_ERROR;
    } else if (usable && call->deepest_action == LAUNCH)
        explain_failed_launch(finding, call);
    else if (!(call->status == cudaErrorInvalidSymbol &&
               explain_bad_symbol(finding, call, symbol_given(request))) &&
             !(usable && request->action == RELEASE && explain_failed_release(finding, call)))
        explain_any_failure(finding, call);
}

static void mark_missed(struct allocation *allocation, const void *failure) {
    if (!allocation->contents.uploaded && !allocation->contents.written_otherwise &&
        allocation->kind == MEMORY_DEVICE)
        allocation->contents.missed_launch = *(const held_id *)failure;
}

// Leaves traces that will show whether the program relies on what the call should have done.
static void leave_traces(const struct call *call, held_id failure) {
    uintptr_t unset = 0;
    if (call->request.action == ALLOCATE) {
        suspect_add(0, RULE_FAILED_CALL, failure);
        if (host_read(&unset, (uintptr_t)call->request.memory.out, sizeof unset) && unset &&
            !allocations_find(unset, &(struct allocation){0}))
            suspect_add(unset, RULE_FAILED_CALL, failure);
    }
    for (size_t i = 0; call->launch && i < call->launch->reference_count; i++) {
        const struct reference *reference = &call->launch->references[i];
        if (reference->certain && !reference->read_only)
            allocations_update(reference->address, mark_missed, &failure);
    }
}

static bool is_consequence(struct call *call) {
    if (call->folded || status_is_fatal(call->status) || call->status == hopeless_status) return true;
    const struct context *context = context_current();
    if (context && context->fatal_status) return true;
    return call->request.action == RELEASE &&
           follows_from_earlier(call, call->request.memory.address, RULE_BAD_FREE);
}

void check_outcome(struct call *call) {
    if (call->status == 0) {
        if (call->deepest_action == ALLOCATE) suspect_clear_failures();
        if (is_work(call->deepest_action)) verdict_progress();
        return;
    }
    if (call->request.action == READ_ERROR)
        verdict_error_read(call->status);
    else
        note_capture_breaker(call);
    if (call->printed)
        finding_postscript("the call returned %s", status_name(call->info->layer, call->status));
    if (call->reported || is_harmless(call)) return;
    if (is_consequence(call)) {
        summary_count(TALLY_CONSEQUENCES);
        return;
    }
    struct finding finding;
    explain_failure(&finding, call);
    held_id failure = hold_call(call, &finding);
    leave_traces(call, failure);
    if (finding.rule == RULE_BROKEN_CAPTURE) note_capture_failure(failure);
    if (means_no_cuda(call->status)) hopeless_status = call->status;
}

void check_stray_message(const char *message, const struct stack *stack) {
    if (starts_with(message, "devPtr cannot be NULL"))
        check_null_out_pointer_unseen(stack);
    else
        summary_caveat("not judged, as the program may have handled it: \"%s\", at %s", message,
                       PLACE(stack));
}
