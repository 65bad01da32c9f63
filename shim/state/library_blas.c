#include "state/library_blas.h"

void cublas_handle(struct library_call *call, struct named handle) {
    uintptr_t stream = 0;
    int mode = 0;
    if (!handle.value || !ASK(call, cublasGetStream_v2, WORD(handle.value), WORD(&stream)) ||
        !ASK(call, cublasGetPointerMode_v2, WORD(handle.value), WORD(&mode))) {
        call->has_no_output = true;
        return;
    }
    set_stream(call, stream);
    call->scalar_space = mode == CUBLAS_POINTER_MODE_HOST ? SPACE_HOST : SPACE_DEVICE;
}

struct library_operand *transposed(struct library_call *call, struct named operation, struct named pointer,
                                   size_t element_size, struct named rows, struct named columns,
                                   struct named pitch) {
    if (operation.value < CUBLAS_OP_N || operation.value > CUBLAS_OP_C) return no_operand(call);
    bool plain = operation.value == CUBLAS_OP_N;
    return matrix(call, READ, pointer, element_size, plain ? rows : columns, plain ? columns : rows, pitch);
}

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static bool is_modest(struct named count) { return count.value >= 0 && count.value <= INT64_MAX / 4; }

// Element (i, j) is in row above + i - j of column j.
struct library_operand *band(struct library_call *call, struct named pointer, size_t element_size,
                             struct named rows, struct named columns, struct named below, struct named above,
                             struct named pitch) {
    if (!is_modest(rows) || !is_modest(columns) || !is_modest(below) || !is_modest(above))
        return no_operand(call);
    columns.value = least(columns.value, rows.value + above.value);
    struct library_operand *operand =
        matrix(call, READ, pointer, element_size, NUMBER(below.value + above.value + 1), columns, pitch);
    int64_t past_last_row = columns.value + below.value - rows.value;
    if (past_last_row > 0) operand->unused_end = (int64_t)((size_t)past_last_row * element_size);
    return unordered(operand);
}

struct library_operand *packed(struct library_call *call, enum use use, struct named pointer,
                               size_t element_size, struct named order) {
    struct library_operand *operand = vector(call, use, pointer, element_size, order, NUMBER(0));
    size_t n = (size_t)order.value;
    if (order.value > 0) operand->rows = NUMBER(saturating_multiply(n, n + 1) / 2);
    return operand;
}

struct library_operand *triangle(struct library_operand *operand) {
    operand->certain = THE_DIAGONAL;
    return operand;
}

struct library_operand *with_diagonal(struct library_operand *operand, struct named half,
                                      struct named diagonal) {
    if (diagonal.value != CUBLAS_DIAG_UNIT || !operand_extent(operand).size) return operand;
    bool is_packed = !operand->pitch.name;
    bool is_band = !is_packed && !operand->rows.name;
    if (operand->columns.value == 1 || (is_band && operand->rows.value == 1)) {
        operand->element_size = 0;
    } else if (is_packed || half.value == CUBLAS_FILL_MODE_UPPER) {
        operand->unused_end += (int64_t)operand->element_size;
    } else {
        // The last column of a lower half holds nothing else. In a band, the one before it has two elements.
        operand->columns.value--;
        if (is_band) operand->unused_end -= (int64_t)operand->element_size;
    }
    return unordered(operand);
}

size_t gemm_scalar_size(struct named compute_type, struct named output_type) {
    size_t parts = data_size(output_type.value) > real_size(output_type.value) ? 2 : 1;
    switch (compute_type.value) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return 2;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return parts * sizeof(double);
    // Before cuBLAS 11 this parameter was a cudaDataType.
    default:
        return compute_type.value < CUBLAS_COMPUTE_32F ? data_size(compute_type.value)
                                                       : parts * sizeof(float);
    }
}

#define ASK_ATTRIBUTE(query, of, attribute, into)                                                            \
    ASK(call, query, WORD((of).value), attribute, WORD(&(into)), sizeof(into), WORD(&(size_t){0}))
#define OF_MATMUL(attribute, into)                                                                           \
    ASK_ATTRIBUTE(cublasLtMatmulDescGetAttribute, description, CUBLASLT_MATMUL_DESC_##attribute, into)
#define OF_LAYOUT(attribute, into)                                                                           \
    ASK_ATTRIBUTE(cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_##attribute, into)

void lt_scalar(struct library_call *call, struct named description, struct named pointer) {
    int32_t mode = -1;
    int32_t type = -1;
    // The first scalar's answers serve the second. In the other modes, they are vectors.
    if (!call->operand_count && description.value && OF_MATMUL(POINTER_MODE, mode) &&
        OF_MATMUL(SCALE_TYPE, type)) {
        if (mode == CUBLAS_POINTER_MODE_HOST) call->scalar_space = SPACE_HOST;
        if (mode == CUBLAS_POINTER_MODE_DEVICE) call->scalar_space = SPACE_DEVICE;
    }
    scalar(call, READ, pointer, call->operand_count ? call->operands[0].element_size : data_size(type));
}

struct library_operand *lt_matrix(struct library_call *call, enum use use, struct named pointer,
                                  struct named layout) {
    int32_t type;
    int32_t order;
    int32_t batch;
    int64_t plane_offset = 0;
    struct named rows = {"rows"};
    struct named columns = {"cols"};
    struct named pitch = {"ld"};
    struct named stride = {"STRIDED_BATCH_OFFSET"};
    if (!layout.value || !OF_LAYOUT(TYPE, type) || !OF_LAYOUT(ORDER, order) || !OF_LAYOUT(ROWS, rows.value) ||
        !OF_LAYOUT(COLS, columns.value) || !OF_LAYOUT(LD, pitch.value) || !OF_LAYOUT(BATCH_COUNT, batch))
        return no_operand(call);
    size_t size = data_size(type);
    if (size > real_size(type)) OF_LAYOUT(PLANE_OFFSET, plane_offset);
    if (plane_offset || (order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW)) return no_operand(call);
    struct library_operand *operand = (order == CUBLASLT_ORDER_COL ? matrix : row_major_matrix)(
        call, use, pointer, size, rows, columns, pitch);

    uint32_t holds_pointers = 0;
    struct named count = {"BATCH_COUNT", batch};
    OF_LAYOUT(BATCH_MODE, holds_pointers);
    if (holds_pointers) return pointers_to(call, operand, count);
    return batch != 1 && OF_LAYOUT(STRIDED_BATCH_OFFSET, stride.value)
               ? batched_by(call, operand, stride, count)
               : operand;
}

void lt_bias(struct library_call *call, struct named description, const struct library_operand *output) {
    uint32_t epilogue = 0;
    int32_t type = -1;
    struct named bias = {"the bias"};
    bool is_column_major = output->writes && strcmp(output->rows.name, "rows") == 0;
    if (!is_column_major || !description.value || !OF_MATMUL(EPILOGUE, epilogue) ||
        !(epilogue & CUBLASLT_EPILOGUE_BIAS) || !OF_MATMUL(BIAS_POINTER, bias.value) ||
        !OF_MATMUL(BIAS_DATA_TYPE, type) || !bias.value)
        return;
    // By default its elements are at least as large as the output's.
    array(call, READ, bias, type < 0 ? output->element_size : data_size(type), output->rows);
}
