#include "report/suspects.h"

#include "base/lock.h"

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

void suspects_forget(void) {
    HOLD(LOCK_REPORT);
    suspects_added = 0;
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

bool suspect_within(struct range range, enum rule rule) {
    HOLD(LOCK_REPORT);
    for (size_t i = 0; i < smaller(suspects_added, COUNT_OF(suspects)); i++)
        if (suspects[i].set && suspects[i].rule == rule && range_holds(range, suspects[i].pointer))
            return true;
    return false;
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
