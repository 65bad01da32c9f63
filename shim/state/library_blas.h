// What libraries.def needs to describe the operands of cuBLAS and cuBLASLt.
#pragma once

#include "state/library_operands.h"

// Learns the handle's stream and pointer mode.
void cublas_handle(struct library_call *call, struct named handle);

// An input that is `rows` by `columns` once `operation` has been applied to it.
struct library_operand *transposed(struct library_call *call, struct named operation, struct named pointer,
                                   size_t element_size, struct named rows, struct named columns,
                                   struct named pitch);
struct library_operand *band(struct library_call *call, struct named pointer, size_t element_size,
                             struct named rows, struct named columns, struct named below, struct named above,
                             struct named pitch);
struct library_operand *packed(struct library_call *call, enum use use, struct named pointer,
                               size_t element_size, struct named order);
// Only one half of this square matrix is used.
struct library_operand *triangle(struct library_operand *operand);
// A unit diagonal is not stored, so the operand may end before the diagonal does.
struct library_operand *with_diagonal(struct library_operand *operand, struct named half,
                                      struct named diagonal);

size_t gemm_scalar_size(struct named compute_type, struct named output_type);

void lt_scalar(struct library_call *call, struct named description, struct named pointer);
struct library_operand *lt_matrix(struct library_call *call, enum use use, struct named pointer,
                                  struct named layout);
void lt_bias(struct library_call *call, struct named description, const struct library_operand *output);
