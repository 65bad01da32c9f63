// Stream captures that a call has ruined.
#include "check/explain.h"
#include "real/objects.h"

bool status_breaks_capture(int status) {
    return status >= cudaErrorStreamCaptureUnsupported && status <= cudaErrorStreamCaptureWrongThread &&
           status != cudaErrorStreamCaptureInvalidated;
}

bool explain_ruined_capture(struct finding *finding, struct call *call,
                            const struct capture_breaker *breaker) {
    const struct stack *stack = breaker->stack;
    if (call->status != cudaErrorStreamCaptureInvalidated || !stack) return false;
    finding_start(finding, RULE_BROKEN_CAPTURE, stack, "%s ruined a stream capture",
                  call_name_of(breaker->call).text);
    finding_quote(finding, stack);
    finding_help(finding, "while any thread captures, make no call that waits or allocates, and keep off "
                          "stream 0; move it before the capture");
    finding_note(finding, "%s then failed with %s at %s", call_name(call).text,
                 status_name(call->info->layer, call->status), PLACE(call_stack(call)));
    return true;
}
