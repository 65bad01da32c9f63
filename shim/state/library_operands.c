#include "state/library_operands.h"

#include "base/host_memory.h"

#include <library_types.h>

size_t real_size(int64_t type) {
    switch (type) {
    case CUDA_R_8I:
    case CUDA_C_8I:
    case CUDA_R_8U:
    case CUDA_C_8U:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2: return 1;
    case CUDA_R_16F:
    case CUDA_C_16F:
    case CUDA_R_16BF:
    case CUDA_C_16BF: return 2;
    case CUDA_R_32F:
    case CUDA_C_32F:
    case CUDA_R_32I:
    case CUDA_R_32U: return 4;
    case CUDA_R_64F:
    case CUDA_C_64F:
    case CUDA_R_64I:
    case CUDA_R_64U: return 8;
    default: return 0;
    }
}

size_t data_size(int64_t type) {
    bool is_complex = type == CUDA_C_8I || type == CUDA_C_8U || type == CUDA_C_16F || type == CUDA_C_16BF ||
                      type == CUDA_C_32F || type == CUDA_C_64F;
    return real_size(type) * (is_complex ? 2 : 1);
}

struct named stored_at(struct named pointer, size_t size) {
    int64_t wide = 0;
    int32_t narrow = 0;
    host_read(size == sizeof wide ? (void *)&wide : &narrow, (uintptr_t)pointer.value, size);
    return (struct named){pointer.name, size == sizeof wide ? wide : narrow};
}

// A size_t above INT64_MAX counts too: it is a negative int that was converted.
static void note_count(struct library_call *call, const struct library_operand *operand, struct named count) {
    if (count.value < 0 && !call->refusal.operand)
        call->refusal = (struct refusal){count, .operand = operand->name};
    if (count.value == 0 && operand->writes) call->has_no_output = true;
}

static struct library_operand *add(struct library_call *call, enum use use, struct named pointer,
                                   size_t element_size, struct named rows, struct named columns,
                                   struct named pitch) {
    call->operand_count = smaller(call->operand_count + 1, MOST_OPERANDS);
    struct library_operand *operand = &call->operands[call->operand_count - 1];
    *operand = (struct library_operand){
        pointer.name, (uintptr_t)pointer.value, element_size,          rows, columns, pitch,
        NUMBER(1),    .space = SPACE_DEVICE,    .writes = use == WRITE};
    note_count(call, operand, rows);
    note_count(call, operand, columns);
    return operand;
}

struct library_operand *matrix(struct library_call *call, enum use use, struct named pointer,
                               size_t element_size, struct named rows, struct named columns,
                               struct named pitch) {
    struct library_operand *operand = add(call, use, pointer, element_size, rows, columns, pitch);
    if (pitch.value < rows.value && !call->refusal.operand)
        call->refusal = (struct refusal){pitch, rows, pointer.name};
    return operand;
}

struct library_operand *row_major_matrix(struct library_call *call, enum use use, struct named pointer,
                                         size_t element_size, struct named rows, struct named columns,
                                         struct named pitch) {
    bool was_refused = call->refusal.operand != NULL;
    struct library_operand *operand = matrix(call, use, pointer, element_size, columns, rows, pitch);
    if (!was_refused) call->refusal.is_row_major = call->refusal.operand != NULL;
    return operand;
}

struct library_operand *vector(struct library_call *call, enum use use, struct named pointer,
                               size_t element_size, struct named count, struct named increment) {
    return add(call, use, pointer, element_size, NUMBER(1), count, increment);
}

struct library_operand *array(struct library_call *call, enum use use, struct named pointer,
                              size_t element_size, struct named count) {
    return add(call, use, pointer, element_size, count, NUMBER(1), NUMBER(0));
}

// Of any floating-point or integer type. It takes a few other values for 0 too, which only spares a check.
static bool is_zero(uintptr_t address, size_t size) {
    uint64_t words[2] = {0};
    return size <= sizeof words && host_read(words, address, size) &&
           !((words[0] | words[1]) & 0x7fff7fff7fff7fff);
}

struct library_operand *scalar(struct library_call *call, enum use use, struct named pointer, size_t size) {
    struct library_operand *operand = array(call, use, pointer, call->scalar_space ? size : 0, NUMBER(1));
    operand->is_scalar = true;
    operand->space = call->scalar_space;
    if (call->scalar_space != SPACE_HOST || !size)
        call->factor = FACTOR_UNKNOWN;
    else
        call->factor = use == READ && is_zero(operand->address, size) ? FACTOR_ZERO : FACTOR_NOT_ZERO;
    return operand;
}

struct library_operand *workspace_of(struct library_call *call, struct named pointer, struct named bytes) {
    struct library_operand *operand = array(call, READ, pointer, 1, bytes);
    operand->writes = operand->is_workspace = true;
    return unordered(operand);
}

struct library_operand *no_operand(struct library_call *call) {
    return array(call, READ, NUMBER(0), 0, NUMBER(0));
}

struct library_operand *batched_by(struct library_call *call, struct library_operand *operand,
                                   struct named stride, struct named count) {
    operand->stride = stride;
    operand->batch = count;
    note_count(call, operand, count);
    return operand;
}

struct library_operand *pointers_to(struct library_call *call, struct library_operand *operand,
                                    struct named count) {
    note_count(call, operand, count);
    bool is_used = operand_extent(operand).size > 0;
    operand->element_size = is_used ? sizeof(void *) : 0;
    operand->rows = count;
    operand->columns = NUMBER(1);
    operand->pitch = NUMBER(0);
    operand->unused_end = 0;
    operand->certain = ALL_ELEMENTS;
    operand->writes = false;
    return operand;
}

struct library_operand *scaled_by_factor(const struct library_call *call, struct library_operand *operand) {
    if (call->factor == FACTOR_ZERO) operand->element_size = 0;
    if (call->factor == FACTOR_UNKNOWN) operand->may_be_unused = true;
    return operand;
}
