// The quick test: whether a group of accesses, at fixed distances from one base, lies inside its bounds and
// is aligned. It may fail for accesses that are right, which only costs time.
#pragma once

#include "tool/ptx/emit.h"

struct group {
    struct access access;   // The first of them.
    struct operand address; // Its value is the lowest offset.
    int64_t end;
    uint32_t alignment;
    int64_t aligned_offset; // Of an access with that alignment.
    const char *base_name, *guard_name;
    const struct path *path; // In its region.
    bool is_inside;          // Surely, so that it has only a footprint.
    size_t merged_count;     // Of other groups, whose test it has taken over.

    // The operands that its test uses. They stay valid when aliases change.
    const char *base, *length, *happens;
    struct pointer_bounds bounds;
};

struct groups {
    struct group *items;
    size_t count;
};

// Adds the access, whose address is also `address`, to a group that it happens together with. Or else starts
// a group, emits its operands, and returns it.
struct group *add_to_groups(struct emitter *e, struct groups *groups, const struct access *access,
                            const struct operand *address, const struct path *path);

// Returns the "or" of the predicate `fails` and one that is true if a test fails. Either may be NULL.
const char *emit_range_tests(struct emitter *e, struct groups groups, const char *fails);
void emit_group_footprints(struct emitter *e, struct groups groups);
