#include "state/library_call.h"

static size_t magnitude(int64_t value) { return value < 0 ? -(size_t)value : (size_t)value; }

// From the start of the first of `count` things to the start of the last, in bytes.
static size_t distance(const struct library_operand *operand, struct named count, struct named step) {
    return saturating_multiply(saturating_multiply((size_t)count.value - 1, magnitude(step.value)),
                               operand->element_size);
}

static bool is_empty(const struct library_operand *operand) {
    return !operand->element_size || operand->rows.value <= 0 || operand->columns.value <= 0 ||
           operand->batch.value <= 0;
}

struct range operand_extent(const struct library_operand *operand) {
    if (is_empty(operand)) return (struct range){operand->address, 0};
    size_t column = saturating_multiply((size_t)operand->rows.value, operand->element_size);
    size_t to_last_matrix = distance(operand, operand->batch, operand->stride);
    size_t size = saturating_add(saturating_add(to_last_matrix, column),
                                 distance(operand, operand->columns, operand->pitch));
    if (operand->unused_end < 0)
        size = saturating_add(size, magnitude(operand->unused_end));
    else if (size != SIZE_MAX)
        size -= smaller(size, (size_t)operand->unused_end);
    // A negative increment only reverses a vector, but a negative stride really leads to lower addresses.
    size_t below = operand->stride.value < 0 ? smaller(to_last_matrix, operand->address) : 0;
    return (struct range){operand->address - below, size};
}

bool operand_access(const struct library_operand *operand, struct library_access *access) {
    if (operand->certain == NO_ELEMENT || operand->space == SPACE_HOST || is_empty(operand)) return false;
    size_t rows = operand->certain == ALL_ELEMENTS ? (size_t)operand->rows.value : 1;
    size_t pitch = magnitude(operand->pitch.value) + (operand->certain == THE_DIAGONAL);
    size_t columns = pitch && operand->certain != THE_FIRST_ELEMENT ? (size_t)operand->columns.value : 1;
    bool has_gaps = columns > 1 && pitch > rows;
    if (!has_gaps) pitch = rows;
    // The first matrix stands for a batch, unless the others go on as more columns of it would.
    if (operand->certain == ALL_ELEMENTS &&
        (size_t)operand->stride.value == saturating_multiply(pitch, columns))
        columns = saturating_multiply(columns, (size_t)operand->batch.value);
    size_t elements = saturating_add(saturating_multiply(columns - 1, pitch), rows);
    access->writes = operand->writes;
    access->bytes = (struct range){operand->address, saturating_multiply(elements, operand->element_size)};
    access->pitch = has_gaps ? pitch * operand->element_size : 0;
    access->width = rows * operand->element_size;
    return true;
}
