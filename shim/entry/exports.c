// One exported wrapper for each call, and the table that lists them.
#include "entry/exports.h"

#include "api/transfer.h"
#include "entry/any_call.h"
#include "entry/newer_calls.h"
#include "entry/parameters.h"
#include "entry/wrapper.h"
#include "state/process_state.h"

// A program may make these around every launch.
static inline bool is_plain_row(enum call_id id) {
    return id == CALL_cudaGetLastError || id == CALL_cuFuncSetAttribute || id == CALL_cuKernelSetAttribute;
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define HAS_TYPE(function, result, ...)                                                                      \
    __builtin_types_compatible_p(__typeof__(function), result(__VA_ARGS__))

#define ROW(layer, symbol, declared, per_thread, fields, ...)                                                \
    EXPORTED int wrap_##symbol(DECLARATIONS(__VA_ARGS__)) __asm__(#symbol);                                  \
    _Static_assert(HAS_TYPE(declared, unsigned, DECLARATIONS(__VA_ARGS__)) ||                                \
                       HAS_TYPE(declared, int, DECLARATIONS(__VA_ARGS__)),                                   \
                   "the row of " #symbol " disagrees with CUDA's header");                                   \
    int wrap_##symbol(DECLARATIONS(__VA_ARGS__)) {                                                           \
        const struct argument arguments[] = {{0}, EACH(AS_RECORD, __VA_ARGS__)};                             \
        struct call call = {.request = {ALL fields},                                                         \
                            .arguments = arguments + 1,                                                      \
                            .argument_count = COUNT_OF(arguments) - 1,                                       \
                            .plain = is_plain_row(CALL_##symbol),                                            \
                            .return_slot = RETURN_SLOT()};                                                   \
        call_find_stream(&call, arguments + 1, COUNT_OF(arguments) - 1);                                     \
        __typeof__(wrap_##symbol) *real = wrapper_begin(&call, CALL_##symbol);                               \
        while (wrapper_should_forward(&call)) call.status = real(EACH(AS_VALUE, __VA_ARGS__));               \
        if (CALL_##symbol == CALL_cuInit && !process_state.driver_started)                                   \
            newer_calls_look_at_imports(NULL);                                                               \
        return wrapper_end(&call);                                                                           \
    }
#include "api/rows.h"

struct any_arguments {
    uintptr_t registers[6];
    struct stack_words rest;
    double x, y;
};

static inline int call_with(any_function *real, const struct any_arguments *given) {
    const uintptr_t *words = given->registers;
    return real(words[0], words[1], words[2], words[3], words[4], words[5], given->x, given->y, given->rest);
}

__attribute__((noinline)) static int forward_any(enum call_id id, const char *types, size_t count,
                                                 bool has_handles, const struct any_arguments *given,
                                                 const uintptr_t *return_slot) {
    // cudart makes several plain queries for each call of the program's, and only a failure is of interest.
    any_function *plain = has_handles ? NULL : wrapper_inner_driver_entry(id);
    int status = plain ? call_with(plain, given) : 0;
    if (plain && status == 0) return 0;

    struct argument arguments[COUNT_OF(given->registers) + COUNT_OF(given->rest.words)];
    for (size_t i = 0; i < count; i++)
        arguments[i] = (struct argument){NULL, types[i], sizeof(uintptr_t),
                                         i < 6 ? &given->registers[i] : &given->rest.words[i - 6]};
    struct call call = {.arguments = arguments,
                        .argument_count = count,
                        .return_slot = return_slot,
                        .status = status,
                        .plain = !has_handles};
    call_find_stream(&call, arguments, count);
    any_function *real = wrapper_begin(&call, id);
    call.forwarding = plain != NULL;
    while (wrapper_should_forward(&call)) call.status = call_with(real, given);
    return wrapper_end(&call);
}

#define OTHER_CALL(layer, symbol, per_thread, types)                                                         \
    EXPORTED int wrap_##symbol(ANY_DECLARATIONS) __asm__(#symbol);                                           \
    int wrap_##symbol(ANY_DECLARATIONS) {                                                                    \
        return forward_any(CALL_##symbol, types, sizeof(types) - 1, strpbrk(types, "seagSEAG") != NULL,      \
                           &(struct any_arguments){{a, b, c, d, e, f}, rest, x, y}, RETURN_SLOT());          \
    }
#include "other_calls.def"
#undef OTHER_CALL

void (*const call_wrappers[CALL_COUNT])(void) = {
#define ROW(layer, symbol, ...) (void (*)(void)) wrap_##symbol,
#include "api/rows.h"
#define OTHER_CALL(layer, symbol, ...) (void (*)(void)) wrap_##symbol,
#include "other_calls.def"
};
