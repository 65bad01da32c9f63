// values=1 for an operator as a whole. Its kernels leave anything in their scratch memory, and their
// arguments have no types. Its results are what the program sees.
#pragma once

#include "check/check.h"
#include "real/pytorch.h"

struct operator_values {
    struct launch *launch; // The latest of the operator's, or NULL.
    bool has_scanned_inputs, is_unjudged;
    bool is_given[NOT_FINITE_KINDS]; // In an input, or as an argument of a kernel.
};

struct tensor_views {
    const struct tensor_view *each;
    size_t count;
};

// Before each launch. `overwritten` are the operator's inputs if it may write to them, and otherwise none.
void operator_values_before(struct operator_values *values, struct launch *launch,
                            struct tensor_views overwritten);
void operator_values_judge(struct operator_values *values, struct tensor_views inputs,
                           struct tensor_views results);
