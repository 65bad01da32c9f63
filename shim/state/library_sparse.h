// What libraries.def needs to describe cuSPARSE's operands, which it learns from their descriptors.
#pragma once

#include "state/library_operands.h"

// What to call the arrays of a sparse operand.
struct sparse_names {
    const char *offsets, *rows, *indices, *values;
};
#define SPARSE_NAMES(name)                                                                                   \
    &(const struct sparse_names) {                                                                           \
#name "'s array of offsets", #name "'s array of rows", #name "'s array of indices",                  \
            #name "'s array of values"                                                                       \
    }

// Learns the handle's stream and pointer mode.
void sparse_handle(struct library_call *call, struct named handle);

struct library_operand *dense_vector(struct library_call *call, enum use use, struct named descriptor);
struct library_operand *dense_matrix(struct library_call *call, enum use use, struct named descriptor);
void sparse_vector(struct library_call *call, enum use use, struct named descriptor,
                   const struct sparse_names *names);
// CSR, CSC and COO, and of a batch the first.
void sparse_matrix(struct library_call *call, enum use use, struct named descriptor,
                   const struct sparse_names *names);

// `query` takes the call's own arguments, but a place for the size where the call has `buffer`.
void sparse_workspace(struct library_call *call, enum query query, struct named buffer);
