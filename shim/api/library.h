// The libraries above CUDA, and those of their calls that we intercept.
#pragma once

#include "api/call.h"

enum { MOST_LIBRARY_ARGUMENTS = 35, MOST_STACK_WORDS = 32 };

// It holds no pointers, so the long list of these costs nothing to load.
struct library_function {
    char symbol[64];
    char types[MOST_LIBRARY_ARGUMENTS + 1]; // An enum value_type for each integer or pointer.
    uint8_t layer;
    uint8_t stack_words;
};

// NULL unless library_calls.def lists it. MPI's profiling names count as the plain ones. Calls no libc
// function unless the name begins as a library's do.
const struct library_function *library_function_named(const char *name);

// What the name of the library's file starts with.
const char *library_file_name(enum layer layer);

const char *library_status_name(enum layer layer, int status);

enum {
#define CONSTANT(name, value) name = (value),
#include "api/library_facts.def"
};
