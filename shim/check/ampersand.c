// Tells a missing & from an extra one, when a host address turns up as a device pointer.
#include "base/host_memory.h"
#include "check/explain.h"
#include "real/objects.h"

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
