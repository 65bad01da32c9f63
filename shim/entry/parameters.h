// Turns a row's list of (type, name) pairs into declarations, values and argument records.
#pragma once

#include "api/call.h"
#include "api/each.h"

// clang-format off
#define VALUE_TYPE_OF(value) _Generic((value),                                                               \
    CUstream: VALUE_STREAM, CUevent: VALUE_EVENT, CUarray: VALUE_ARRAY, CUgraphExec: VALUE_GRAPH,            \
    CUgraphExec *: 'G', dim3: VALUE_DIM3, size_t: VALUE_SIZE,                                                \
    int: VALUE_INT, unsigned: VALUE_INT, unsigned short: VALUE_INT, unsigned char: VALUE_INT,                \
    struct cudaExtent: VALUE_OPAQUE, CUipcMemHandle: VALUE_OPAQUE, default: VALUE_POINTER)
// clang-format on

#define AS_DECLARATION(type, name) type name
#define AS_VALUE(type, name) name
#define AS_RECORD(type, name)                                                                                \
    { #name, VALUE_TYPE_OF(name), sizeof(type), &(name) }

#define FIRST(first, ...) first
#define VOID_UNLESS(...) FIRST(__VA_OPT__(, ) void, )
#define DECLARATIONS(...) VOID_UNLESS(__VA_ARGS__) EACH(AS_DECLARATION, __VA_ARGS__)
