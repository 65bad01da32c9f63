// Finds the innermost loops whose number of iterations is known when they start, and whose addresses all move
// by the same distance in each iteration. Their first and last addresses then bound all the others.
#pragma once

#include "tool/ptx/emit.h"

// A register that grows by the same amount in each iteration.
struct induction {
    const struct reg *reg;
    bool has_step; // The amount is the constant `step`.
    int64_t step;
};

enum motion {
    MOTION_UNKNOWN,
    MOTION_FIXED,  // The same in each iteration.
    MOTION_LINEAR, // In the iteration's number, modulo the register's width, unless it widens one that wraps.
};

struct counted_loop {
    const struct statement *first, *end; // Its label, and what follows its branch back.
    enum motion *motions;                // Of each statement's result, from `first` on.
    struct induction *inductions;
    size_t induction_count;

    // The setp that decides whether there is another iteration, which there is if its result is
    // `repeats_if`. Its operand `counter` moves as `counted` does, towards the other, which is fixed.
    const struct statement *comparison;
    size_t counter;
    struct induction counted;
    bool repeats_if, counts_up;
    bool includes_limit; // There is another iteration if the two are equal.
};

struct loop_finder *loop_finder_for(struct emitter *e);
// NULL unless such a loop starts at `first`, and has an access that needs a check.
const struct counted_loop *find_counted_loop(struct loop_finder *finder, const struct statement *first);

// The 32-bit source that a statement with a linear result extends to 64 bits, or NULL.
const struct operand *widened_operand(const struct counted_loop *loop, const struct statement *statement);
