// Finds the lowest and highest byte that each root's plain accesses read and write.
//
// The kernel keeps them in registers and hands them over as it ends. Device functions, and pointers whose
// root is known only at run time, update memory at each access.
#pragma once

#include "tool/ptx/emit.h"

// Counts `length` bytes at `offset` from the start of the bounds, both of 32 bits, if `happens` is NULL or
// true.
void emit_footprint(struct emitter *e, const struct access *access, const char *origin, const char *offset,
                    const char *length, const char *happens);
// Whether that emits anything.
bool has_footprint(const struct emitter *e, const struct access *access);
