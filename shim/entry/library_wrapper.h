// The one wrapper of all the libraries' calls. Each thunk leads to it, and tells it its binding.
#pragma once

#include "entry/library_thunks.h"
#include "state/library_call.h"

struct binding {
    // What each call reads comes first, in one cache line.
    _Alignas(CACHE_LINE) void *_Atomic real; // Or the loader's stub.
    _Atomic bool is_lazy;                    // The loader has yet to fill the slot.
    _Atomic bool is_prepared;
    uint8_t stack_words;
    struct library_form form;
    struct call_info info;

    const struct library_function *function;
    void *key; // The real function, or the lazy slot.
    void *thunk;
    uint16_t argument_count;
    uint16_t next_in_bucket; // Counting from 1.
};

extern struct binding bindings[MOST_BINDINGS];
