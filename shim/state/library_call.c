#include "state/library_call.h"

static size_t magnitude(int64_t value) { return value < 0 ? -(size_t)value : (size_t)value; }

// From the start of the first of `count` things to the start of the last, in bytes.
static size_t distance(const struct library_operand *operand, struct named count, struct named step) {
    return saturating_multiply(saturating_multiply((size_t)count.value - 1, magnitude(step.value)),
                               operand->element_size);
}

static size_t column_bytes(const struct library_operand *operand) {
    return saturating_multiply((size_t)operand->rows.value, operand->element_size);
}

struct range operand_extent(const struct library_operand *operand) {
    if (operand->rows.value <= 0 || operand->columns.value <= 0 || operand->batch.value <= 0)
        return (struct range){operand->address, 0};
    size_t to_last_matrix = distance(operand, operand->batch, operand->stride);
    size_t size = saturating_add(saturating_add(to_last_matrix, column_bytes(operand)),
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
    if (operand->certain == NO_ELEMENT || operand->space == SPACE_HOST || !operand_extent(operand).size)
        return false;
    struct library_operand part = *operand;
    if (operand->certain != ALL_ELEMENTS) part.rows.value = 1;
    if (operand->certain == THE_DIAGONAL) part.pitch.value++;
    if (operand->certain == THE_FIRST_ELEMENT) part.columns.value = part.batch.value = 1;
    if (!part.pitch.value) part.columns.value = 1;
    bool has_gaps = part.columns.value > 1 && magnitude(part.pitch.value) > (size_t)part.rows.value;
    // The first matrix stands for a batch, unless the others go on as more columns of it would.
    size_t columns_apart = has_gaps ? magnitude(part.pitch.value) : (size_t)part.rows.value;
    if ((size_t)part.stride.value != saturating_multiply(columns_apart, (size_t)part.columns.value))
        part.batch.value = 1;
    access->writes = operand->writes;
    access->bytes = operand_extent(&part);
    access->pitch = has_gaps ? columns_apart * part.element_size : 0;
    access->width = column_bytes(&part);
    return access->bytes.size > 0;
}
