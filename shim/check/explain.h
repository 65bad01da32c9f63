// What several rules say or ask in the same way.
#pragma once

#include "check/check.h"
#include "state/describe.h"
#include "state/whereabouts.h"

// Starts a finding about the program's call. Its title is the call's name and then `format`.
RARELY void start_about_call(struct finding *finding, enum rule rule, struct call *call, const char *format,
                             ...) PRINTF_LIKE(4);

// Tells the finding which kernel it is about, for suppressions and report files. `launch` may be NULL.
void name_kernel(struct finding *finding, const struct launch *launch);

// Reports it, and marks the call's failure as explained.
RARELY void report_call(struct call *call, const struct finding *finding);

// Holds it until we see whether the program handles the call's failure.
held_id hold_call(struct call *call, const struct finding *finding);

// "#3 (4096 B of device memory) was allocated at app.cu:12", and where it was freed.
void note_allocation(struct finding *finding, const struct allocation *allocation);

// "NULL", "host memory", "freed device memory" and so on.
struct phrase region_phrase(const struct whereabouts *where);

// A pointer that an earlier finding has explained. What goes wrong with it later is a consequence.
// `failure` names a held allocation failure, which using the pointer then brings to light.
void suspect_add(uintptr_t pointer, enum rule rule, held_id failure);
void suspect_clear_failures(void);
bool suspect_known(uintptr_t pointer);

// True if the call's trouble with `pointer` follows from an earlier finding, or repeats one.
// The call is then marked so, and `rule` has nothing to add.
RARELY bool follows_from_earlier(struct call *call, uintptr_t pointer, enum rule rule);

// How the program spells argument `index` of its call. "" if there is no source.
struct spelling {
    char text[sizeof(((struct source_call *)0)->arguments[0])];
};
struct spelling spelling_at(const struct stack *stack, const char *callee, size_t index);
struct spelling spelling_of(struct call *call, size_t index);

// Past any leading casts.
const char *without_casts(const char *expression);

// If `address` is that of a pointer variable, or was given to an allocation in place of one, starts
// a finding about the & that is missing or extra. `argument` is how this use spells it.
bool explain_ampersand(struct finding *finding, struct call *call, uintptr_t address, const char *argument);

// One family of rules calling on another.
void check_handle_out_pointer(struct call *call, const struct argument *argument);
void check_null_out_pointer_unseen(const struct stack *stack);
void check_transfer_units(struct call *call, const struct transfer *transfer, const struct whereabouts *to,
                          const struct whereabouts *from);
void check_input_units(struct call *call, const struct launch *launch, const struct reference *reference);
bool explain_bad_symbol(struct finding *finding, struct call *call, uintptr_t symbol);
void explain_failed_launch(struct finding *finding, struct call *call);
bool explain_failed_release(struct finding *finding, struct call *call);

// Adds help if the launch is plainly too large for this argument's block. True if it did.
bool advise_on_overrun(struct finding *finding, const struct launch *launch,
                       const struct reference *reference);
void check_input_written(struct call *call, const struct launch *launch, const struct reference *reference);

bool breaks_capture(int status);
void note_capture_breaker(struct call *call);
void note_capture_failure(held_id failure);
bool explain_ruined_capture(struct finding *finding, struct call *call);
