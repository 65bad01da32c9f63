// Keeps floating-point results the same to the bit.
//
// Where PTX names no rounding, ptxas fuses a multiplication with the additions that use it, but only within a
// basic block and not under -G. Checks split blocks, so for a product that a check could part from its
// additions, the copy spells out what ptxas would have chosen.
#pragma once

#include "tool/ptx/emit.h"

const struct rounding *plan_rounding(const struct kernel *kernel);

// Writes the statement if it is one of those. False if it is not.
bool emit_with_fixed_rounding(struct emitter *e, const struct rounding *rounding,
                              const struct statement *statement);
