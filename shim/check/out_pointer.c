// Calls that hand something out must be given a place to put it.
#include "base/host_memory.h"
#include "check/explain.h"
#include "state/handles.h"

static void suggest_ampersand(struct finding *finding, const struct stack *stack, const char *callee) {
    struct source_call source;
    if (!output_ask_source(stack, callee, &source) || *without_casts(source.arguments[0]) == '&') {
        finding_help(finding,
                     "an & is probably missing: pass the address of a variable, as in %s(&variable, ...)",
                     callee);
        return;
    }
    const char *given = source.arguments[0];
    const char *name = without_casts(given);
    TEXT(rest, 512);
    for (uint32_t i = 1; i < source.count; i++) text_add(&rest, ", %s", source.arguments[i]);
    finding_help(finding, "an & is probably missing: %s(%.*s&%s%s)", callee, (int)(name - given), given, name,
                 rest.data);
}

static bool is_usable(const struct address_info *where) {
    if (where->region == REGION_FREED || where->region == REGION_NULL) return false;
    // Managed memory can hold a pointer, and a probe must not be what moves its page.
    if (where->region == REGION_LIVE) return memory_is_host_visible(where->allocation.kind);
    return host_writable(where->address);
}

static void check_out_pointer(struct call *call, uintptr_t out, const char *what, bool is_first) {
    if (call_outermost(call)->reported || host_on_stack(out)) return;
    struct address_info where;
    locate(out, &where);
    if (is_usable(&where)) return;

    struct finding finding;
    bool read_only = where.region == REGION_HOST || where.region == REGION_SYMBOL;
    start_about_call(&finding, RULE_BAD_OUT_POINTER, call, "was given %s as the place to store %s",
                     read_only ? "read-only memory" : region_phrase(&where).text, what);
    struct spelling given = spelling_of(call, 0);
    bool is_on_device = where.region == REGION_LIVE;
    bool is_member =
        is_on_device && (out != where.allocation.range.start || *without_casts(given.text) == '&');
    // Without the source, a struct's first member looks just like a missing &.
    if (is_member || (is_on_device && !*given.text))
        finding_help(&finding,
                     "%sthe host cannot write to a struct on the device: allocate into a host variable, then "
                     "copy that pointer into the struct",
                     is_member ? "" : "an & may be missing; or else, ");
    else if (is_first)
        suggest_ampersand(&finding, call_stack(call), call_name(call).text);
    else
        finding_help(&finding, "pass the address of a variable");
    if (where.region == REGION_LIVE || where.region == REGION_FREED)
        note_allocation(&finding, &where.allocation);
    if (where.region != REGION_LIVE) suspect_add(out, RULE_BAD_OUT_POINTER, 0);
    call_add_finding(call, &finding);
}

void check_allocation(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    if (request->kind == MEMORY_REGISTERED || request->kind == MEMORY_MAPPED) return;
    check_out_pointer(call, (uintptr_t)request->out, "the new pointer", true);
    if (request->size_out) check_out_pointer(call, (uintptr_t)request->size_out, "the pitch", false);
}

void check_handle_out_pointer(struct call *call, const struct argument *argument) {
    // Only as the first argument is such a pointer always required, and always written.
    if (argument == call->arguments)
        check_out_pointer(call, load_word(argument->value), "the new handle", true);
}

bool check_stray_message(const char *message, const struct stack *stack, struct finding *finding) {
    if (!starts_with(message, "devPtr cannot be NULL")) return false;
    finding_start(finding, RULE_BAD_OUT_POINTER, stack,
                  "an allocation call was given NULL as the place to store the new pointer");
    finding_quote(finding, stack);
    finding_help(finding, "an & is probably missing: cudaMalloc((void**)&pointer, size)");
    suspect_add(0, RULE_BAD_OUT_POINTER, 0);
    return true;
}
