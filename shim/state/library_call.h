// One call of a library, and the memory that it asks the library to use.
#pragma once

#include "real/library_copy.h"
#include "state/library_work.h"

// A parameter, or a field of a descriptor, under the library's name for it. A plain number has no name.
struct named {
    const char *name;
    int64_t value;
};

enum use { READ, WRITE };

// Which of an operand's bytes are certain to be touched. Only those can race.
enum certain { ALL_ELEMENTS, THE_DIAGONAL, THE_FIRST_ELEMENT, NO_ELEMENT };

// `batch` matrices, `stride` elements apart, of `columns` columns, `pitch` elements apart, of `rows`
// elements. A vector is one row, and an array is one column.
struct library_operand {
    const char *name;
    uintptr_t address;
    size_t element_size;
    struct named rows, columns, pitch, batch, stride;
    int64_t unused_end; // Bytes at the end of the last column that are not part of it, as in a band matrix.
    enum space space;
    enum certain certain;
    bool writes;
    bool is_scalar;     // The pointer mode sets its space.
    bool is_workspace;  // `rows` is its size.
    bool may_be_unused; // It is scaled by a number on the device, which may be 0.
    bool is_upper_bound;
    bool may_span_blocks; // Its type has gaps, so its parts may lie in different blocks.
};

// An argument for which the library will refuse the call: it is negative, or less than `least`.
struct refusal {
    struct named given, least;
    const char *operand;
    bool is_row_major;
};

// One exported name of a routine.
struct library_form {
    const struct library_routine *routine; // NULL if the table has no row for the name.
    uint8_t element_size, real_size, integer_size;
};

enum { MOST_OPERANDS = 12 };

struct library_call {
    struct call call;  // Its stream is the handle's, or NULL if that is not known.
    const char *types; // Of its values.
    struct library_form form;
    const struct library_copy *copy;

    enum space scalar_space; // SPACE_NONE if the pointer mode is not known.
    enum { FACTOR_NOT_ZERO, FACTOR_ZERO, FACTOR_UNKNOWN } factor; // The latest scalar.
    bool has_no_output;                                           // So the library returns at once.
    bool has_returned; // With success. The routine is described again, to record what it has made.
    bool records;      // That second description is needed.
    int group_change;  // NCCL launches a group's collectives at its end.
    struct refusal refusal;
    size_t operand_count;

    // These two come last, as they are not cleared.
    int64_t values[MOST_LIBRARY_ARGUMENTS];
    struct library_operand operands[MOST_OPERANDS];
};

// From an operand's first byte to its last. Empty if it has no elements.
struct range operand_extent(const struct library_operand *operand);

// Fills in the bytes that are certain to be touched. False if there are none.
bool operand_access(const struct library_operand *operand, struct library_access *access);

#define FOR_EACH_OPERAND(operand, call)                                                                      \
    for (__typeof__(&(call)->operands[0]) operand = (call)->operands;                                        \
         (operand) < (call)->operands + (call)->operand_count; (operand)++)
