#include "base/stack.h"

#include "inputs.h"
#include "unit.h"

#include <alloca.h>
#include <execinfo.h>

#define OWN_FRAME __attribute__((noinline))
// Work after a call keeps the compiler from making it a jump.
#define KEEP_FRAME(data) __asm__ volatile("" : : "r"(data) : "memory")

OWN_FRAME static void compare_with_libc(void) {
    const struct stack *stack = stack_capture(RETURN_SLOT());
    REQUIRE(stack == stack_capture(RETURN_SLOT()));

    uintptr_t frames[STACK_DEPTH + 4];
    size_t count = (size_t)backtrace((void **)frames, COUNT_OF(frames));
    size_t own = 0;
    while (own < count && frames[own] != (uintptr_t)__builtin_return_address(0)) own++;
    REQUIRE(stack->depth == smaller(count - own, STACK_DEPTH));
    REQUIRE(memcmp(stack->frames, frames + own, stack->depth * sizeof *frames) == 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
OWN_FRAME static void descend(size_t levels) {
    if (levels)
        descend(levels - 1);
    else
        compare_with_libc();
    KEEP_FRAME(levels);
}

TEST(agrees_with_libc_at_every_depth) {
    for (int round = 0; round < ROUNDS; round++) descend(random_below(2 * STACK_DEPTH));
}

// The space is left as it was, and so holds the return addresses of earlier calls.
OWN_FRAME static void descend_below(size_t bytes) {
    void *space = alloca(bytes);
    descend(1);
    KEEP_FRAME(space);
}

TEST_RUNS(a_frame_that_grows_does_not_bring_back_old_callers, 16) {
    // One call site serves both sizes, so that the second walk meets no new return address.
    for (volatile size_t i = 0; i < 2; i++) descend_below(1 + i * 16 * (size_t)run);
}
