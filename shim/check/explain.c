#include "check/explain.h"

#include "base/host_memory.h"
#include "state/devices.h"

void name_kernel(struct finding *finding, const struct launch *launch) {
    if (launch && launch->kernel) finding->kernel = launch->kernel->name;
}

void start_about_call(struct finding *finding, enum rule rule, struct call *call, const char *format, ...) {
    TEXT(rest, sizeof finding->title);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&rest, format, arguments);
    va_end(arguments);
    finding_start(finding, rule, call_stack(call), "%s %s", call_name(call).text, rest.data);
    name_kernel(finding, call_outermost(call)->launch);
    finding_quote(finding, call_stack(call));
}

void note_allocation(struct finding *finding, const struct allocation *allocation) {
    TEXT(name, 128);
    if (allocation->name) text_add(&name, "\"%s\", ", allocation->name);
    struct device_words device =
        on_device(memory_is_host_visible(allocation->kind) ? NULL : allocation->context);
    if (allocation->is_tensor)
        finding_note(finding, "#%lu (%sa tensor of %zu B%s) was made at %s", allocation->number, name.data,
                     allocation->range.size, device.text, PLACE(allocation->allocated_at));
    else
        finding_note(finding, "#%lu (%s%zu B of %s memory%s) was allocated at %s", allocation->number,
                     name.data, allocation->range.size, memory_kind_name(allocation->kind), device.text,
                     PLACE(allocation->allocated_at));
    if (allocation->freed_at)
        finding_note(finding, "it was freed%s at %s",
                     allocation->freed_by_reset ? " with its whole context" : "",
                     PLACE(allocation->freed_at));
}

struct phrase region_phrase(const struct address_info *where) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    switch (where->region) {
    case REGION_NULL: text_add(&text, where->address ? "NULL + %lu" : "NULL", where->address); break;
    case REGION_LIVE: text_add(&text, "%s memory", memory_kind_name(where->allocation.kind)); break;
    case REGION_FREED:
        text_add(&text, where->allocation.is_tensor ? "a freed tensor" : "freed %s memory",
                 memory_kind_name(where->allocation.kind));
        break;
    case REGION_UNTRACKED: text_add(&text, "CUDA's memory"); break;
    case REGION_SYMBOL:
        text_add(&text, "the host's stand-in for the device variable %s", where->symbol.name);
        break;
    case REGION_HOST:
        text_add(&text, host_on_stack(where->address) ? "memory on the host's stack" : "host memory");
        break;
    case REGION_NOWHERE: text_add(&text, "an address that points nowhere (0x%lx)", where->address); break;
    }
    return phrase;
}

struct spelling spelling_at(const struct stack *stack, const char *callee, size_t index) {
    struct spelling spelling = {{0}};
    struct source_call source;
    if (output_ask_source(stack, callee, &source) && index < source.count)
        memcpy(spelling.text, source.arguments[index], sizeof spelling.text - 1);
    return spelling;
}

struct spelling spelling_of(struct call *call, size_t index) {
    // Only for the program's own call do we know which argument is which.
    return call->outer ? (struct spelling){{0}} : spelling_at(call_stack(call), call_name(call).text, index);
}

const char *without_casts(const char *expression) {
    for (;;) {
        expression += strspn(expression, " ");
        const char *close = strchr(expression, ')');
        const char *named = strstr(expression, ">(");
        if (*expression == '(' && close && close[-1] == '*')
            expression = close + 1;
        else if (named &&
                 (starts_with(expression, "reinterpret_cast<") || starts_with(expression, "static_cast<")))
            expression = named + 2;
        else
            return expression;
    }
}

void note_block_of(struct finding *finding, const struct access *access) {
    struct allocation allocation;
    if (allocations_find(access->block.start, &allocation) && allocation.number == access->allocation) {
        allocation.freed_at = NULL;
        note_allocation(finding, &allocation);
    }
}

struct phrase access_memory(const struct access *access) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    const char *name = access->footprint ? reference_variable(access_reference(access)) : NULL;
    if (name)
        text_add(&text, "%s", name);
    else
        text_add(&text, "#%lu", access->allocation);
    return phrase;
}

struct phrase access_actor(const struct access *access) {
    if (access->launch) return launch_title(access->launch);
    if (access->by.name) return operator_title(access->by);
    struct phrase phrase;
    memcpy(phrase.text, call_name_of(access->call).text, sizeof(struct call_name));
    return phrase;
}
