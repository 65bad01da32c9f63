// Stream captures that a call has ruined.
#include "check/explain.h"
#include "real/objects.h"
#include "report/summary.h"

// A call that a capture forbids fails, and ruins the capture, whose own thread finds out later.
static struct {
    const struct stack *_Atomic stack;
    const struct call_info *_Atomic call;
    _Atomic held_id failure;
    _Atomic uint64_t launches; // How many there had been by then.
} capture_breaker;

bool breaks_capture(int status) {
    return status >= cudaErrorStreamCaptureUnsupported && status <= cudaErrorStreamCaptureWrongThread &&
           status != cudaErrorStreamCaptureInvalidated;
}

bool explain_ruined_capture(struct finding *finding, struct call *call) {
    const struct stack *stack = capture_breaker.stack;
    if (call->status != cudaErrorStreamCaptureInvalidated || !stack) return false;
    finding_start(finding, RULE_BROKEN_CAPTURE, stack, "%s ruined a stream capture",
                  call_name_of(capture_breaker.call).text);
    finding_quote(finding, stack);
    finding_help(finding, "while any thread captures, make no call that waits or allocates, and keep off "
                          "stream 0; move it before the capture");
    finding_note(finding, "%s then failed with %s at %s", call_name(call).text,
                 status_name(call->info->layer, call->status), PLACE(call_stack(call)));
    return true;
}

void check_outcomes_at_end(void) {
    // Recovering from a ruined capture means running its kernels some other way.
    if (capture_breaker.failure && capture_breaker.launches == summary_counted(TALLY_LAUNCHES))
        verdict_went_on(capture_breaker.failure,
                        "no kernel was launched afterwards, so the captured work never ran");
}

void note_capture_breaker(struct call *call) {
    // The calls that begin and end a capture only pass the news on.
    if (!breaks_capture(call->status) || strstr(call->info->symbol, "Captur")) return;
    capture_breaker.call = call->info;
    capture_breaker.stack = call_stack(call);
}

void note_capture_failure(held_id failure) {
    capture_breaker.failure = failure;
    capture_breaker.launches = summary_counted(TALLY_LAUNCHES);
}
