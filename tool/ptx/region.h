// Finds the regions that bounds.h describes, and the statements that must be computed ahead for each.
#pragma once

#include "tool/ptx/emit.h"

// The condition under which a thread comes from a region's start to one of its statements. NULL is always.
// A thread is on `from` and then takes `branch` or passes it; or, with no branch, it is on `from` or `other`.
struct path {
    struct path *from, *other;
    const struct statement *branch;
    bool is_taken;
    bool is_needed;        // By a member.
    const char *predicate; // Once it has been emitted.
};

// An access that needs a check.
struct member {
    struct access access;
    struct operand address; // The same address, from the earliest base that is known to give it.
    struct path *path;      // For shared and local memory, it may also hold where the access is not reached.
};

struct region {
    const struct statement *first;
    // Past the last statement that has a second version. Threads must meet at a collective instruction, so it
    // has none. Members after it are checked, but never left out.
    const struct statement *end_of_copy;
    const struct statement *end;
    const struct statement *branch_to_end; // One of those that go to `end`, or NULL.
    struct member *members;
    size_t member_count, base_count;
    bool *is_computed_ahead; // From `first` on. Of a branch: its guard is.
};

// It lies at a fixed and aligned place in a variable.
bool is_surely_inside(const struct emitter *e, const struct access *access);
// Whether the access has bounds, and could be outside them or misaligned, or has a footprint.
bool needs_check(const struct emitter *e, const struct access *access);

struct region_finder *region_finder_for(struct emitter *e);
// The longest region that starts at `first`. It has no members unless that statement needs a check, or is a
// short branch over one that does.
struct region find_region(struct region_finder *finder, const struct statement *first);
