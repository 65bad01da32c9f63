#include "api/library.h"

#include <stdlib.h>

static const struct library_function functions[] = {
#define CALL(library, symbol, types, stack_words) {#symbol, types, LAYER_##library, stack_words},
#define STATUS(...)
#include "api/library_calls.def"
#undef CALL
#undef STATUS
};

static const struct status {
    enum layer layer;
    int value;
    char name[64];
} statuses[] = {
#define CALL(library, symbol, types, stack_words)
#define STATUS(library, name, value) {LAYER_##library, value, #name},
#include "api/library_calls.def"
};

#undef CALL
#undef STATUS
#define CALL(library, name, letters, words)                                                                  \
    _Static_assert(sizeof #name <= sizeof functions[0].symbol &&                                             \
                       sizeof(letters) <= sizeof functions[0].types && (words) <= MOST_STACK_WORDS,          \
                   #name " does not fit");
#define STATUS(...)
#include "api/library_calls.def"

static int compare_names(const void *name, const void *function) {
    return strcmp(name, ((const struct library_function *)function)->symbol);
}

const struct library_function *library_function_named(const char *name) {
    if (name[0] == 'P' && name[1] == 'M') name++;
    // CUDA 12's header turns this call into another name.
    if (name[0] == '_' && name[1] == '_' && name[2] == 'c' && name[3] == 'u' &&
        starts_with(name, "__cufftXtSetJITCallback"))
        name = "cufftXtSetJITCallback";
    bool may_be = (name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'c') ||
                  (name[0] == 'M' && name[1] == 'P');
    return may_be ? bsearch(name, functions, COUNT_OF(functions), sizeof *functions, compare_names) : NULL;
}

const char *library_file_name(enum layer layer) {
    static const char *const names[LAYER_COUNT] = {
        [LAYER_CUBLAS] = "libcublas", [LAYER_CUBLASLT] = "libcublasLt", [LAYER_CUFFT] = "libcufft",
        [LAYER_CURAND] = "libcurand", [LAYER_CUSPARSE] = "libcusparse", [LAYER_CUSOLVER] = "libcusolver",
        [LAYER_CUDNN] = "libcudnn",   [LAYER_NCCL] = "libnccl",         [LAYER_MPI] = "libmpi"};
    return names[layer];
}

const char *library_status_name(enum layer layer, int status) {
    if (layer == LAYER_MPI) return status ? "an MPI error" : "MPI_SUCCESS"; // Each MPI numbers its own.
    if (layer == LAYER_CUBLASLT) layer = LAYER_CUBLAS;
    FOR_EACH_ITEM (known, statuses) {
        if (known->layer == layer && known->value == status) return known->name;
    }
    return "an unknown error";
}
