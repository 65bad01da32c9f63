// Decides, without a call, what becomes of an access that failed its test, and keeps it for the runtime to
// judge as the function ends. A call in the middle would take registers from the code around it, even where
// it never runs.
//
// One that is surely wrong is left out, and if it would have faulted, the runtime faults after it has
// reported it. One that may be meant for another block is made.
#pragma once

#include "tool/ptx/emit.h"

// An access as operands. `happens` is as emit_happens() gives it.
struct access_operands {
    struct access access;
    const char *address, *length, *happens;
    struct pointer_bounds bounds;
};

// A predicate that is true unless `length` bytes at `offset` lie within `size`. All three have `width` bytes.
const char *emit_is_outside(struct emitter *e, const char *offset, const char *length, const char *size,
                            unsigned width);
// 32 bits that are misaligned just if the access at `address` is. NULL if it cannot be.
const char *emit_low_bits(struct emitter *e, const struct access *access, const char *address);
const char *emit_is_misaligned(struct emitter *e, const char *low_bits, uint32_t alignment);

// The same value, of 4 or 8 bytes, in a form that ptxas cannot compute ahead. It would otherwise work out
// what only the slow version needs before a loop, and hold it in registers.
const char *emit_opaque(struct emitter *e, const char *value, unsigned size);

// An instruction that changes nothing, though ptxas cannot know that.
void emit_lasting_instruction(struct emitter *e);

// Tests one access. If `may_leave_out`, returns a predicate that is true if it should not be made.
const char *emit_exact_check(struct emitter *e, const struct access_operands *operands, bool may_leave_out);

// A loop that would have run into a fault may never end once its accesses are left out. So they are counted,
// and a thread that has had enough leaves its loops. With emitter.keeps_threads it makes its later accesses
// instead, so the first function returns the predicate to use.
const char *emit_count_left_out(struct emitter *e, const char *is_left_out);
const char *emit_has_left_out_enough(struct emitter *e);
// Reports the thread's suspects and ends it, if the predicate is true.
void emit_giving_up(struct emitter *e, const char *condition);

// At the start of each function, and wherever the thread may leave it.
void emit_suspects_entry(struct emitter *e);
void emit_judgement(struct emitter *e);
// The same before ret or exit. It need not come back.
void emit_judgement_on_leaving(struct emitter *e);
