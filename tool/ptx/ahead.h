// Computes addresses and conditions ahead of their place, so that several accesses can be tested together.
// The results go to new registers, which stand for the original ones (emitter.aliases).
#pragma once

#include "tool/ptx/emit.h"

// Whether the statement is integer arithmetic whose result depends on its registers alone.
bool can_compute_ahead(const struct emitter *e, const struct statement *statement);
// It must not run where the program would skip it: a branch may be there to keep an index in range.
bool may_fault_ahead(const struct statement *statement);

void compute_ahead(struct emitter *e, const struct statement *statement);
// Gives their own names back to the results of the statements from `first` up to `end`.
void forget_aliases(struct emitter *e, const struct statement *first, const struct statement *end);

// The access's address, from the earliest base that is known to give it.
struct operand earliest_address(const struct emitter *e, const struct access *access);
