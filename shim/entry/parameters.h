// Turns a row's list of (type, name) pairs into declarations, values and argument records.
#pragma once

#include "api/call.h"

// clang-format off
#define EACH_1(f, a) f a
#define EACH_2(f, a, ...) f a, EACH_1(f, __VA_ARGS__)
#define EACH_3(f, a, ...) f a, EACH_2(f, __VA_ARGS__)
#define EACH_4(f, a, ...) f a, EACH_3(f, __VA_ARGS__)
#define EACH_5(f, a, ...) f a, EACH_4(f, __VA_ARGS__)
#define EACH_6(f, a, ...) f a, EACH_5(f, __VA_ARGS__)
#define EACH_7(f, a, ...) f a, EACH_6(f, __VA_ARGS__)
#define EACH_8(f, a, ...) f a, EACH_7(f, __VA_ARGS__)
#define EACH_9(f, a, ...) f a, EACH_8(f, __VA_ARGS__)
#define EACH_10(f, a, ...) f a, EACH_9(f, __VA_ARGS__)
#define EACH_11(f, a, ...) f a, EACH_10(f, __VA_ARGS__)
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, chosen, ...) chosen
#define EACH(f, ...) __VA_OPT__(TWELFTH(__VA_ARGS__, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, \
                                        EACH_4, EACH_3, EACH_2, EACH_1, )(f, __VA_ARGS__))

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
#define ALL(...) __VA_ARGS__
#define VOID_UNLESS(...) FIRST(__VA_OPT__(, ) void, )
#define DECLARATIONS(...) VOID_UNLESS(__VA_ARGS__) EACH(AS_DECLARATION, __VA_ARGS__)
