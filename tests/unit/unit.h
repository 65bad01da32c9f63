// Declares Check tests that add themselves to the suite named after their file, so that no list can
// leave one out. CK_RUN_SUITE=x86.c runs one file's tests.
#pragma once

#include "common/text.h"

#include <check.h>
#include <stdlib.h>

#define TEST_RUNS(name, runs)                                                                                \
    static void name(int run);                                                                               \
    __attribute__((constructor)) static void add_##name(void) {                                              \
        static const TTest test = {#name, name, __FILE__, __LINE__};                                         \
        add_test(&test, (int)(runs));                                                                        \
    }                                                                                                        \
    static void name(__attribute__((unused)) int run)

#define TEST(name) TEST_RUNS(name, 1)
// Runs once for each item of an array, with its index in `run`.
#define TEST_EACH(name, array) TEST_RUNS(name, COUNT_OF(array))

void add_test(const TTest *test, int runs);

// Check records each assertion that passes in a file, which is too slow for a property's inner loop.
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("%s is false", #condition))
