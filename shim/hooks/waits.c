// The program's own waits, and the events that it will wait for.
#include "hooks/families.h"
#include "launch/markers.h"
#include "launch/visibility.h"

void after_wait(struct call *call) {
    order_wait(call);
    if (call->status != CUDA_SUCCESS || call_handle(call, VALUE_EVENT) || !pending_any()) return;
    CUcontext named = call->request.context.context;
    const struct context *context = call->names_stream ? context_of_stream(call->stream)
                                    : named            ? context_known(named)
                                                       : context_current();
    if (context)
        mark_after_wait((struct streams){context, call->names_stream ? call->stream : NULL},
                        call->pending_before);
}

// A wait for the event must find any fault of the launches before it.
void before_record_event(struct call *call) {
    if (!call->captured && !call_outermost(call)->reported && may_follow_at_once())
        mark_stream(NULL, call->stream, MARKER_KERNEL);
}
