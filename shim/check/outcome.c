// Explains why a call failed, or a kernel that the driver had no time to explain.

#include "check/explain.h"

#include "real/objects.h"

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

bool status_means_no_cuda(int status) {
    return status == cudaErrorInsufficientDriver || status == cudaErrorNoDevice ||
           status == cudaErrorStubLibrary || status == cudaErrorSystemDriverMismatch ||
           status == cudaErrorInitializationError;
}

bool failure_matters(const struct call *call) {
    switch (call->status) {
    case cudaErrorNotReady: return strstr(call->info->symbol, "ElapsedTime");
    case cudaErrorCudartUnloading: // A destructor that runs after cudart's own.
    case cudaErrorPeerAccessAlreadyEnabled:
    case cudaErrorPeerAccessNotEnabled:
    case cudaErrorHostMemoryAlreadyRegistered: return false;
    default: return !call->request.probe;
    }
}

static void explain_any_failure(struct finding *finding, struct call *call) {
    const struct request *request = &call->request;
    enum layer layer = call->info->layer;
    start_about_call(finding, RULE_FAILED_CALL, call, "failed with %s: %s", status_name(layer, call->status),
                     status_meaning(layer, call->status));
    // Hints, queries and settings can fail without harm, so ignoring those is only likely a bug.
    if (!action_is_work(call->deepest_action) && call->deepest_action != RELEASE &&
        call->deepest_action != WAIT)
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
    if (request->action == ALLOCATE && !status_means_no_cuda(call->status))
        finding_note(finding, "it asked for %zu B", request->memory.size);
    if (call->reason) finding_note(finding, "the driver says: %s", call->reason);
}

static uintptr_t symbol_given(const struct request *request) {
    if (request->action == FIND_SYMBOL) return request->memory.address;
    if (request->action != TRANSFER) return 0;
    const struct transfer *transfer = &request->transfer.only;
    return transfer->to.space == SPACE_SYMBOL ? transfer->to.address : transfer->from.address;
}

void check_failure(struct call *call, const struct capture_breaker *breaker, struct finding *finding) {
    const struct request *request = &call->request;
    bool usable = !status_means_no_cuda(call->status);
    if (explain_ruined_capture(finding, call, breaker) || explain_wrong_device_call(finding, call)) return;
    if (status_breaks_capture(call->status)) {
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

void check_call_after_shutdown(struct call *call, struct finding *finding) {
    bool frees = call->request.action == RELEASE;
    start_about_call(finding, frees ? RULE_BAD_FREE : RULE_FAILED_CALL, call,
                     "was called after CUDA had shut down, and failed with %s",
                     status_name(call->info->layer, call->status));
    finding_help(finding,
                 "CUDA shuts down before the destructors of global objects run; %s before main returns, "
                 "or ignore this error",
                 frees ? "free it" : "make this call");
    finding_note(finding, "the program then ended with a failure");
}

void check_unexplained_fault(const struct launch *oldest, struct finding *finding) {
    finding_start(finding, RULE_KERNEL_FAULT, oldest ? oldest->stack : NULL, "%s%s faulted",
                  oldest ? launch_title(oldest).text : "a kernel", oldest ? ", or a later launch," : "");
    name_kernel(finding, oldest);
    if (oldest) finding_quote(finding, oldest->stack);
    finding_help(finding,
                 "to see the device line, let the program run on, as a large dump takes some seconds");
    finding_note(finding, "the process ended while the driver was writing the fault's dump");
}
