// A call without a row is forwarded by its calling convention rather than by its types, which also
// serves the calls whose parameters differ between versions of cudart: the six integer registers,
// two floating-point ones, and more stack than any call uses.
#pragma once

#include <stdint.h>

struct stack_words {
    uintptr_t words[12];
};
#define ANY_DECLARATIONS                                                                                     \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, double x, double y,        \
        struct stack_words rest
typedef int any_function(ANY_DECLARATIONS);
