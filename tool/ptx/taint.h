// Follows values that came from unwritten memory through a thread's registers.
//
// Each register that could hold one has a 32-bit taint beside it, which is 0 for a good value. Copies keep
// the taint, arithmetic adds TAINT_COMPUTED, and whatever may be picking out the written part of a word drops
// it.
#pragma once

#include "tool/ptx/device/taint.h"
#include "tool/ptx/emit.h"

struct taints {
    bool *is_followed; // By reg.index.
};

// Finds the registers that the results of the statements for which `is_source`, by index, holds can reach.
struct taints find_taints(struct emitter *e, const bool *is_source);
void declare_taints(struct emitter *e, const struct taints *taints);

// The register that holds its taint, or NULL if it can have none. `reg` may be NULL.
const char *taint_of(struct emitter *e, const struct taints *taints, const struct reg *reg);
// The highest taint among an operand's registers, or NULL.
const char *emit_operand_taint(struct emitter *e, const struct taints *taints, const struct operand *operand);

// Sets the taints of a statement's results from those of its operands. Goes before the statement.
void emit_taint_update(struct emitter *e, const struct taints *taints, const struct statement *statement);
