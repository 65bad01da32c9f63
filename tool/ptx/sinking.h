// Moves the computation of an address down to its first use.
//
// A compiler may work out a hundred addresses before the first access, and count on ptxas to put each next to
// its use. ptxas does so only within a basic block, which every test ends, and would spill them instead.
#pragma once

#include "tool/ptx/body.h"

struct sinking *plan_sinking(const struct emitter *e);

// True if the statement is put off, and so must not be written now.
bool put_off(struct sinking *sinking, const struct statement *statement);
// Writes the statements that were put off and that this one needs.
void write_inputs(struct sinking *sinking, const struct body_writer *writer,
                  const struct statement *statement);
