#include "state/library_routines.h"

#include "api/each.h"
#include "state/library_blas.h"
#include "state/library_plans.h"
#include "state/library_ranks.h"
#include "state/library_sparse.h"

// The table's words, for the call at hand.
#define MATRIX(...) matrix(call, __VA_ARGS__)
#define TRANSPOSED(...) transposed(call, __VA_ARGS__)
#define VECTOR(...) vector(call, __VA_ARGS__)
#define ARRAY(...) array(call, __VA_ARGS__)
#define SCALAR(...) scalar(call, __VA_ARGS__)
#define WORKSPACE(...) workspace_of(call, __VA_ARGS__)
#define scaled(operand) scaled_by_factor(call, operand)
#define batched(...) batched_by(call, __VA_ARGS__)
#define STRIDED(operand, stride) batched(operand, stride, batchCount)
#define POINTERS(operand) pointers_to(call, operand, batchCount)
#define SIZE(bytes) ((bytes).value > 0 ? (size_t)(bytes).value : 0)
#define SIZE_OF(type) data_size((type).value)
#define IS_PLAIN(operation) ((operation).value == CUBLAS_OP_N)
#define IN_STREAM(stream) set_stream(call, (uintptr_t)(stream).value)
#define RECORD(statement)                                                                                    \
    if (call->has_returned) statement;                                                                       \
    call->records = true

struct form {
    char symbol[36];
    uint8_t element_size, real_size;
};

typedef char parameter_name[24];

struct library_routine {
    void (*describe)(struct library_call *call);
    const struct form *forms;
    const parameter_name *parameters; // Both lists end in an empty name.
};

#define UNTYPED 0, 0
#define SINGLE 4, 4
#define DOUBLE 8, 8
#define COMPLEX 8, 4
#define DOUBLE_COMPLEX 16, 8
#define FORM(name, precision, width) {#name, precision},
#define H(name) {#name, 2, 2},
#define LARGE(name) PLAIN(name)

#define AS_NAME(type, name) #name
#define AS_NAMED(type, name) name = {#name, *value++}
#pragma GCC diagnostic ignored "-Wunused-variable"
#define ROUTINE(identifier, forms, operands, ...)                                                            \
    static const struct form forms_of_##identifier[] = {ALL forms{""}};                                      \
    static const parameter_name parameters_of_##identifier[] = {EACH(AS_NAME, __VA_ARGS__)                   \
                                                                    __VA_OPT__(, ) ""};                      \
    static void describe_##identifier(struct library_call *call) {                                           \
        const size_t T = call->form.element_size;                                                            \
        const size_t REAL = call->form.real_size;                                                            \
        const size_t INT = call->form.integer_size;                                                          \
        const int64_t *value = call->values;                                                                 \
        __VA_OPT__(const struct named EACH(AS_NAMED, __VA_ARGS__);)                                          \
        ALL operands;                                                                                        \
    }
#include "api/libraries.def"
#undef ROUTINE

static const struct library_routine routines[] = {
#define ROUTINE(identifier, ...) {describe_##identifier, forms_of_##identifier, parameters_of_##identifier},
#include "api/libraries.def"
};

struct library_form library_form_of(const char *symbol) {
    for (const struct library_routine *routine = routines; routine < routines + COUNT_OF(routines);
         routine++) {
        for (const struct form *form = routine->forms; *form->symbol; form++) {
            if (!starts_with(symbol, form->symbol)) continue;
            const char *suffix = symbol + strlen(form->symbol);
            if (!*suffix || strcmp(suffix, "_64") == 0 || strcmp(suffix, "_c") == 0)
                return (struct library_form){routine, form->element_size, form->real_size,
                                             *suffix ? sizeof(int64_t) : sizeof(int)};
        }
    }
    return (struct library_form){0};
}

const char *library_parameter_name(const struct library_routine *routine, size_t index) {
    return routine ? routine->parameters[index] : NULL;
}

void library_describe(struct library_call *call) { call->form.routine->describe(call); }
