// Streams, events, arrays and graphs that no longer exist.
#include "check/explain.h"
#include "state/handles.h"

static void check_handle(struct call *call, enum value_type type, uintptr_t value) {
    struct handle handle;
    if (!handles_find(value, &handle) || !handle.destroyed_at || handle.type != type) return;
    if (call_outermost(call)->reported || follows_from_earlier(call, value, RULE_BAD_HANDLE)) return;

    struct finding finding;
    start_about_call(&finding, RULE_BAD_HANDLE, call, "was given %s that no longer exists",
                     handle_type_name(type));
    if (handle.destroyed_by_reset)
        finding_help(&finding, "create it again after the reset, or move the reset after its last use");
    else
        finding_help(&finding, "destroy it once, after its last use");
    finding_note(&finding, "it was destroyed%s at %s",
                 handle.destroyed_by_reset ? " with its whole context" : "", PLACE(handle.destroyed_at));
    suspect_add(value, RULE_BAD_HANDLE, 0);
    call_add_finding(call, &finding);
}

void check_handles(struct call *call) {
    for (const struct argument *argument = call->arguments; argument < call->arguments + call->argument_count;
         argument++) {
        if (value_is_handle(argument->type) && argument->type != VALUE_STREAM)
            check_handle(call, (enum value_type)argument->type, load_word(argument->value));
        if (value_is_handle_out(argument->type) && !call->outer) check_handle_out_pointer(call, argument);
    }
    if (call->names_stream) check_handle(call, VALUE_STREAM, (uintptr_t)call->stream);
}
