// Keeps the bounds of a pointer in registers beside it, where its root is known only at run time. Through
// calls they travel behind the pointer, in a wider parameter.
#pragma once

#include "tool/ptx/emit.h"

bool is_tracked(const struct emitter *e, const struct reg *reg);
// The parameter or result carries bounds as well, and is declared as TRACKED_PARAMETER.
bool carries_bounds(const struct emitter *e, const struct variable *variable);
#define TRACKED_PARAMETER ".param .align 8 .b8 %s[32]"

void declare_bounds(struct emitter *e, const struct reg *reg);

// The bounds that an access is held to, with `start` of address_size().
struct pointer_bounds emit_access_bounds(struct emitter *e, const struct access *access);

// ORIGIN_SURE and ORIGIN_CLEAR as predicates, for an access's bounds. `root` is NULL if its pointer is
// tracked.
struct certainty {
    const char *is_sure, *is_clear;
};
struct certainty emit_certainty(struct emitter *e, const struct root *root, struct pointer_bounds bounds);

// The statement's result is tracked, and its bounds take a search.
bool needs_look_up(const struct emitter *e, const struct statement *statement);
// The bounds of the statement's `element`th result. It must have run already if needs_look_up().
struct pointer_bounds emit_derived_bounds(struct emitter *e, const struct statement *statement,
                                          unsigned element);
// Goes after each statement.
void emit_bounds_update(struct emitter *e, const struct statement *statement);
