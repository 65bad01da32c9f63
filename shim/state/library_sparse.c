#include "state/library_sparse.h"

void sparse_handle(struct library_call *call, struct named handle) {
    uintptr_t stream = 0;
    int mode = 0;
    if (!handle.value || !ASK(call, cusparseGetStream, WORD(handle.value), WORD(&stream)) ||
        !ASK(call, cusparseGetPointerMode, WORD(handle.value), WORD(&mode))) {
        call->has_no_output = true;
        return;
    }
    set_stream(call, stream);
    call->scalar_space = mode == CUSPARSE_POINTER_MODE_HOST ? SPACE_HOST : SPACE_DEVICE;
}

static size_t index_size(int type) {
    return type >= CUSPARSE_INDEX_16U && type <= CUSPARSE_INDEX_64I ? (size_t)1 << type : 0;
}

struct library_operand *dense_vector(struct library_call *call, enum use use, struct named descriptor) {
    struct named size = {"size"};
    struct named values = {descriptor.name};
    int type = -1;
    if (!descriptor.value || !ASK(call, cusparseConstDnVecGet, WORD(descriptor.value), WORD(&size.value),
                                  WORD(&values.value), WORD(&type)))
        return no_operand(call);
    return array(call, use, values, data_size(type), size);
}

struct library_operand *dense_matrix(struct library_call *call, enum use use, struct named descriptor) {
    struct named rows = {"rows"};
    struct named columns = {"cols"};
    struct named pitch = {"ld"};
    struct named stride = {"batchStride"};
    struct named values = {descriptor.name};
    int type = -1;
    int order = 0;
    int batch = 1;
    if (!descriptor.value ||
        !ASK(call, cusparseConstDnMatGet, WORD(descriptor.value), WORD(&rows.value), WORD(&columns.value),
             WORD(&pitch.value), WORD(&values.value), WORD(&type), WORD(&order)) ||
        !ASK(call, cusparseDnMatGetStridedBatch, WORD(descriptor.value), WORD(&batch), WORD(&stride.value)))
        return no_operand(call);
    struct library_operand *operand = (order == CUSPARSE_ORDER_ROW ? row_major_matrix : matrix)(
        call, use, values, data_size(type), rows, columns, pitch);
    return batch > 1 ? batched_by(call, operand, stride, (struct named){"batchCount", batch}) : operand;
}

void sparse_vector(struct library_call *call, enum use use, struct named descriptor,
                   const struct sparse_names *names) {
    int64_t size;
    struct named count = {"nnz"};
    struct named indices = {names->indices};
    struct named values = {names->values};
    int index_type = 0;
    int base;
    int type = -1;
    if (!descriptor.value ||
        !ASK(call, cusparseConstSpVecGet, WORD(descriptor.value), WORD(&size), WORD(&count.value),
             WORD(&indices.value), WORD(&values.value), WORD(&index_type), WORD(&base), WORD(&type)))
        return;
    array(call, READ, indices, index_size(index_type), count);
    array(call, use, values, data_size(type), count);
}

void sparse_matrix(struct library_call *call, enum use use, struct named descriptor,
                   const struct sparse_names *names) {
    int format = 0;
    if (!descriptor.value || !ASK(call, cusparseSpMatGetFormat, WORD(descriptor.value), WORD(&format)))
        return;
    bool is_compressed = format == CUSPARSE_FORMAT_CSR || format == CUSPARSE_FORMAT_CSC;
    if (!is_compressed && format != CUSPARSE_FORMAT_COO) return;

    int64_t rows = 0;
    int64_t columns = 0;
    struct named count = {"nnz"};
    struct named first = {is_compressed ? names->offsets : names->rows};
    struct named indices = {names->indices};
    struct named values = {names->values};
    int types[4] = {0}; // Of the offsets if it has any, of the indices, the base, and of the values.
    uintptr_t words[QUERY_WORDS] = {WORD(descriptor.value), WORD(&rows),        WORD(&columns),
                                    WORD(&count.value),     WORD(&first.value), WORD(&indices.value),
                                    WORD(&values.value)};
    for (size_t word = 7, i = !is_compressed; i < COUNT_OF(types);) words[word++] = WORD(&types[i++]);
    enum query query = format == CUSPARSE_FORMAT_CSR ? QUERY_cusparseConstCsrGet : QUERY_cusparseConstCscGet;
    // A matrix without entries needs no arrays.
    if (!library_ask(call->copy, is_compressed ? query : QUERY_cusparseConstCooGet, words) || !count.value)
        return;

    struct named offsets = format == CUSPARSE_FORMAT_CSR ? (struct named){"rows + 1", rows + 1}
                                                         : (struct named){"cols + 1", columns + 1};
    array(call, READ, first, index_size(types[!is_compressed]), is_compressed ? offsets : count);
    array(call, READ, indices, index_size(types[1]), count);
    array(call, use, values, data_size(types[3]), count);
}

void sparse_workspace(struct library_call *call, enum query query, struct named buffer) {
    uintptr_t words[QUERY_WORDS] = {0};
    struct named bytes = {"bufferSize"};
    size_t last = call->call.argument_count - 1;
    // cuSPARSE prints what it refuses, and must not do so twice.
    FOR_EACH_OPERAND (operand, call) {
        if (!operand->address) return;
    }
    if (call->has_no_output || call->refusal.operand) return;
    memcpy(words, call->values, last * sizeof *words);
    words[last] = WORD(&bytes.value);
    if (library_ask(call->copy, query, words)) workspace_of(call, buffer, bytes);
}
