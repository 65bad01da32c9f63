// The words with which libraries.def describes a call's operands. Those that add an operand return it, and
// those that change one pass it on.
#pragma once

#include "state/library_call.h"

#define NUMBER(value) ((struct named){NULL, (int64_t)(value)})

// Asks the call's library. Each argument is a WORD().
#define WORD(value) ((uintptr_t)(value))
#define ASK(call, query, ...) library_ask((call)->copy, QUERY_##query, (uintptr_t[QUERY_WORDS]){__VA_ARGS__})

// These two are 0 for a type that is unknown, or smaller than a byte.
size_t data_size(int64_t type);
size_t real_size(int64_t type);

// The integer of `size` bytes at the program's address, or 0 if that is unreadable.
struct named stored_at(struct named pointer, size_t size);

// Column-major. The library will refuse a pitch that is less than the rows.
struct library_operand *matrix(struct library_call *call, enum use use, struct named pointer,
                               size_t element_size, struct named rows, struct named columns,
                               struct named pitch);
struct library_operand *row_major_matrix(struct library_call *call, enum use use, struct named pointer,
                                         size_t element_size, struct named rows, struct named columns,
                                         struct named pitch);
struct library_operand *vector(struct library_call *call, enum use use, struct named pointer,
                               size_t element_size, struct named count, struct named increment);
struct library_operand *array(struct library_call *call, enum use use, struct named pointer,
                              size_t element_size, struct named count);
struct library_operand *scalar(struct library_call *call, enum use use, struct named pointer, size_t size);
struct library_operand *workspace_of(struct library_call *call, struct named pointer, struct named bytes);
// A placeholder for an operand whose shape is not known.
struct library_operand *no_operand(struct library_call *call);

struct library_operand *batched_by(struct library_call *call, struct library_operand *operand,
                                   struct named stride, struct named count);
// The call takes an array of `count` pointers to such operands. Only the array is checked: the device has it.
struct library_operand *pointers_to(struct library_call *call, struct library_operand *operand,
                                    struct named count);
// It is not touched if the latest scalar is 0.
struct library_operand *scaled_by_factor(const struct library_call *call, struct library_operand *operand);

static inline struct library_operand *unordered(struct library_operand *operand) {
    operand->certain = NO_ELEMENT;
    return operand;
}

static inline struct library_operand *anywhere(struct library_operand *operand) {
    operand->space = SPACE_ANY;
    return operand;
}

static inline struct library_operand *on_host(struct library_operand *operand) {
    operand->space = SPACE_HOST;
    return operand;
}

static inline void set_stream(struct library_call *call, uintptr_t stream) {
    call->call.stream = stream ? (CUstream)stream : CU_STREAM_LEGACY;
}
