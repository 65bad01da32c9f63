// What several rules say or ask in the same way.
#pragma once

#include "check/check.h"
#include "report/suspects.h"
#include "state/address_info.h"
#include "state/describe.h"

// Starts a finding about the program's call. Its title is the call's name and then `format`.
RARELY void start_about_call(struct finding *finding, enum rule rule, struct call *call, const char *format,
                             ...) PRINTF_LIKE(4);

// Tells the finding which kernel it is about, for suppressions and report files. `launch` may be NULL.
void name_kernel(struct finding *finding, const struct launch *launch);

// "#3 (4096 B of device memory) was allocated at app.cu:12", and where it was freed.
void note_allocation(struct finding *finding, const struct allocation *allocation);

// "launch 3 of scale" or "cudaMemcpyAsync".
struct phrase access_actor(const struct access *access);

// The same for the block that was accessed, which was live then.
void note_block_of(struct finding *finding, const struct access *access);

// "#3", or the name of a kernel's variable.
struct phrase access_memory(const struct access *access);

// "NULL", "host memory", "freed device memory" and so on.
struct phrase region_phrase(const struct address_info *where);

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

#define NAN_ADVICE "look for 0 / 0, Inf - Inf, 0 * Inf, or the root or logarithm of a negative number"

// Only the two ends of a footprint's range are certain to have been touched.
static inline bool footprints_meet(struct range a, struct range b) {
    return a.size && b.size && (a.start == b.start || range_end(a) == range_end(b));
}

// One family of rules calling on another.
void check_handle_out_pointer(struct call *call, const struct argument *argument);

void check_transfer_units(struct call *call, const struct transfer *transfer, const struct address_info *to,
                          const struct address_info *from);
void check_input_units(struct call *call, const struct launch *launch, const struct reference *reference);
bool explain_bad_symbol(struct finding *finding, struct call *call, uintptr_t symbol);
bool explain_wrong_device_call(struct finding *finding, struct call *call);
// Adds help to a fault's finding, and changes its rule, if the launch was given memory that it cannot reach.
bool explain_wrong_device_fault(struct finding *finding, const struct launch *launch);
void explain_failed_launch(struct finding *finding, struct call *call);
bool explain_failed_release(struct finding *finding, struct call *call);

// How many bytes past a block's end a launch went.
struct overrun {
    size_t at_least, at_most;
};

// Adds help if the launch is plainly too large for this argument's block. True if it did.
bool advise_on_overrun(struct finding *finding, const struct launch *launch,
                       const struct reference *reference, struct overrun overrun);

bool explain_ruined_capture(struct finding *finding, struct call *call,
                            const struct capture_breaker *breaker);
