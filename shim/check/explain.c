#include "check/explain.h"

#include "base/host_memory.h"
#include "base/lock.h"
#include "base/x86.h"
#include "real/objects.h"

void start_about_call(struct finding *finding, enum rule rule, struct call *call, const char *format, ...) {
    TEXT(rest, sizeof finding->title);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&rest, format, arguments);
    va_end(arguments);
    finding_start(finding, rule, call_stack(call), "%s %s", call_name(call).text, rest.data);
    finding_quote(finding, call_stack(call));
}

void report_call(struct call *call, const struct finding *finding) {
    call = call_outermost(call);
    bool certain = finding->severity == SEVERITY_ERROR;
    call->printed = report(finding) && certain;
    call->reported |= certain;
}

static enum attention attention_to(struct call *call) {
    const struct object *caller = object_calling(call);
    // A cudart that we cannot hook reads every result, and hides what its own caller does.
    if (caller && (caller->from_nvidia || (caller->holds_runtime && !caller->runtime_hooked)))
        return caller->from_nvidia ? ATTENTION_PAID : ATTENTION_UNKNOWN;
    if (starts_with(call->info->symbol, "__cudaLaunchKernel")) return ATTENTION_NONE; // <<<>>> has no result.
    const struct stack *stack = call_stack(call);
    switch (x86_result_use(stack->frames, stack->depth)) {
    case RESULT_IGNORED: return ATTENTION_NONE;
    case RESULT_READ: return ATTENTION_PAID;
    default: return ATTENTION_UNKNOWN;
    }
}

held_id hold_call(struct call *call, const struct finding *finding) {
    call = call_outermost(call);
    call->reported = true;
    return verdict_hold(finding, call->status, attention_to(call));
}

void note_allocation(struct finding *finding, const struct allocation *allocation) {
    finding_note(finding, "#%lu (%zu B of %s memory) was allocated at %s", allocation->number,
                 allocation->range.size, memory_kind_name(allocation->kind), PLACE(allocation->allocated_at));
    if (allocation->freed_at)
        finding_note(finding, "it was freed%s at %s",
                     allocation->freed_by_reset ? " with its whole context" : "",
                     PLACE(allocation->freed_at));
}

struct phrase region_phrase(const struct whereabouts *where) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    switch (where->region) {
    case REGION_NULL: text_add(&text, where->address ? "NULL + %lu" : "NULL", where->address); break;
    case REGION_LIVE: text_add(&text, "%s memory", memory_kind_name(where->allocation.kind)); break;
    case REGION_FREED: text_add(&text, "freed %s memory", memory_kind_name(where->allocation.kind)); break;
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

static struct suspect {
    bool set;
    uintptr_t pointer;
    enum rule rule;
    held_id failure;
} suspects[64];
static size_t suspects_added;
static _Atomic bool any_failure_suspect;

void suspect_add(uintptr_t pointer, enum rule rule, held_id failure) {
    HOLD(LOCK_REPORT);
    suspects[suspects_added++ % COUNT_OF(suspects)] = (struct suspect){true, pointer, rule, failure};
    any_failure_suspect |= failure != 0;
}

void suspect_clear_failures(void) {
    if (!any_failure_suspect) return;
    HOLD(LOCK_REPORT);
    FOR_EACH_ITEM (suspect, suspects) {
        if (suspect->failure) suspect->set = false;
    }
    any_failure_suspect = false;
}

static struct suspect find_suspect(uintptr_t pointer) {
    HOLD(LOCK_REPORT);
    for (size_t age = 1; age <= smaller(suspects_added, COUNT_OF(suspects)); age++) {
        const struct suspect *suspect = &suspects[(suspects_added - age) % COUNT_OF(suspects)];
        if (suspect->set && (suspect->pointer == pointer || (!suspect->pointer && pointer < 64 * KIB)))
            return *suspect;
    }
    return (struct suspect){0};
}

static void bring_to_light(struct suspect suspect) {
    if (suspect.failure) verdict_went_on(suspect.failure, "the program went on to use the pointer");
}

bool suspect_known(uintptr_t pointer) {
    struct suspect suspect = find_suspect(pointer);
    bring_to_light(suspect);
    return suspect.set;
}

bool follows_from_earlier(struct call *call, uintptr_t pointer, enum rule rule) {
    struct call *outermost = call_outermost(call);
    if (finding_counted_as_repeat(rule, call_stack(call))) return outermost->reported = true;
    struct suspect suspect = find_suspect(pointer);
    bool never_allocated = suspect.failure || suspect.rule == RULE_BAD_OUT_POINTER;
    if (!suspect.set || (!never_allocated && suspect.rule != rule)) return false;
    bring_to_light(suspect);
    return outermost->folded = true;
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

static void start_missing(struct finding *finding, struct call *call, const struct out_slot *slot,
                          const char *given) {
    finding_start(finding, RULE_BAD_OUT_POINTER, slot->used_at,
                  "%s stored the new pointer in the host memory that a pointer points to, not in the pointer",
                  slot->callee.text);
    finding_quote(finding, slot->used_at);
    const char *name = without_casts(given);
    if (*given)
        finding_help(finding, "an & is probably missing: %s(%.*s&%s, ...)", slot->callee.text,
                     (int)(name - given), given, name);
    else
        finding_help(finding, "an & is probably missing before the first argument");
    finding_note(finding, "the pointer kept its host address, and %s was given that as device memory at %s",
                 call_name(call).text, PLACE(call_stack(call)));
}

bool explain_ampersand(struct finding *finding, struct call *call, uintptr_t address, const char *argument) {
    struct out_slot slot;
    struct allocation target;
    bool holds_pointer = holds_device_pointer(address, &target);
    bool spelled_extra = *without_casts(argument) == '&';
    if (allocations_find_slot(address, &slot) && !spelled_extra) {
        // In the machine code the two slips are the same. Without the source, go by where the address is.
        struct spelling given = spelling_at(slot.used_at, slot.callee.text, 0);
        bool is_variable = host_on_stack(address) || object_at(address);
        if (*given.text ? !strchr(given.text, '&') : !is_variable) {
            start_missing(finding, call, &slot, given.text);
            return true;
        }
    }
    if (!holds_pointer) return false;
    start_about_call(finding, RULE_EXTRA_AMPERSAND, call,
                     "was given the address of a pointer variable, not the device pointer in it");
    if (spelled_extra)
        finding_help(finding, "remove the &: pass %s", without_casts(argument) + 1);
    else
        finding_help(finding, "pass the pointer itself; there is probably an & too many");
    note_allocation(finding, &target);
    return true;
}
