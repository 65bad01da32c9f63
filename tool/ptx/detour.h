// Code out of the usual path, which runs if a statement does and a condition holds.
#pragma once

#include "tool/ptx/emit.h"

struct detour {
    FILE *from;
    const char *end; // A label, for leaving early.
};

struct detour begin_detour(struct emitter *e, const struct statement *statement, const char *condition);
void end_detour(struct emitter *e, const struct statement *statement, struct detour detour);

// A predicate, for a value of 32 bits.
const char *emit_nonzero(struct emitter *e, const char *value);
