// The marks that say which words of a global block are written: see bounds.shadow. This pass sets them, in
// every block of every launch.
#pragma once

#include "tool/ptx/emit.h"

// Whether the access may lie in a block that has marks.
bool may_have_marks(const struct emitter *e, const struct access *access);
// A predicate that says if the block of a parameter has marks.
const char *emit_root_has_marks(struct emitter *e, const struct root *root);

// Returns the states of the access's words (device/taint.h). If one is unwritten, its address goes to `slot`,
// an address in local memory.
const char *emit_read_marks(struct emitter *e, const struct access *access, const char *slot);
