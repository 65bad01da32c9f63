#include "entry/library_binding.h"

#include "base/lock.h"
#include "common/options.h"
#include "entry/library_wrapper.h"
#include "entry/next_function.h"
#include "entry/process.h"

extern const char library_thunks[];

// One function keeps one thunk, so that its addresses still compare equal.
static void *bind(const struct library_function *function, void *key, void *real) {
    static uint16_t buckets[1024];
    static uint16_t count;
    process_start();
    if (!options.libraries) return real;
    uint16_t *bucket = &buckets[hash_word(0, (uintptr_t)key) % COUNT_OF(buckets)];
    HOLD(LOCK_LIBRARIES);
    uint16_t number = *bucket;
    while (number && (bindings[number - 1].key != key || bindings[number - 1].function != function))
        number = bindings[number - 1].next_in_bucket;
    if (!number && count == MOST_BINDINGS) return real;
    if (!number) {
        bindings[count] = (struct binding){.function = function,
                                           .key = key,
                                           .stack_words = function->stack_words,
                                           .thunk = (void *)(library_thunks + count * THUNK_BYTES),
                                           .info = {function->symbol, function->layer},
                                           .argument_count = (uint16_t)strlen(function->types),
                                           .next_in_bucket = *bucket};
        number = *bucket = ++count;
    }
    bindings[number - 1].real = real;
    bindings[number - 1].is_lazy = key != real;
    return bindings[number - 1].thunk;
}

void *library_bind(const struct library_function *function, void *real) {
    return library_holds(function->layer, real) ? bind(function, real, real) : real;
}

void *library_bind_lazily(const struct library_function *function, void **slot) {
    return bind(function, slot, *slot);
}

// Programs ask which file a function is in, to find the library's folder.
WRAPPER(int, dladdr, (const void *address, Dl_info *info)) {
    size_t number = ((uintptr_t)address - (uintptr_t)library_thunks) / THUNK_BYTES;
    return NEXT(dladdr)(number < MOST_BINDINGS ? bindings[number].real : address, info);
}
