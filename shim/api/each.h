// EACH(f, (a, b), (c, d)) is f(a, b), f(c, d). It turns a row's parameters into other lists.
#pragma once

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
#define EACH_12(f, a, ...) f a, EACH_11(f, __VA_ARGS__)
#define EACH_13(f, a, ...) f a, EACH_12(f, __VA_ARGS__)
#define EACH_14(f, a, ...) f a, EACH_13(f, __VA_ARGS__)
#define EACH_15(f, a, ...) f a, EACH_14(f, __VA_ARGS__)
#define EACH_16(f, a, ...) f a, EACH_15(f, __VA_ARGS__)
#define EACH_17(f, a, ...) f a, EACH_16(f, __VA_ARGS__)
#define EACH_18(f, a, ...) f a, EACH_17(f, __VA_ARGS__)
#define EACH_19(f, a, ...) f a, EACH_18(f, __VA_ARGS__)
#define EACH_20(f, a, ...) f a, EACH_19(f, __VA_ARGS__)
#define EACH_21(f, a, ...) f a, EACH_20(f, __VA_ARGS__)
#define EACH_22(f, a, ...) f a, EACH_21(f, __VA_ARGS__)
#define EACH_23(f, a, ...) f a, EACH_22(f, __VA_ARGS__)
#define AFTER_23(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, chosen, ...) chosen
#define EACH(f, ...) __VA_OPT__(AFTER_23(__VA_ARGS__, EACH_23, EACH_22, EACH_21, EACH_20, EACH_19, EACH_18,   \
    EACH_17, EACH_16, EACH_15, EACH_14, EACH_13, EACH_12, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, EACH_6,   \
    EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, )(f, __VA_ARGS__))
// clang-format on

#define ALL(...) __VA_ARGS__
