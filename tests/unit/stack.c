#include "base/stack.h"

#include "base/host_memory.h"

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

// Saves `decoy` just above the caller's frame pointer, as a function that saves other registers does.
void call_past_decoy(void (*function)(void), uintptr_t decoy);
__asm__(".pushsection .text\n"
        ".globl call_past_decoy\n"
        "call_past_decoy: .cfi_startproc\n"
        "push %rsi; .cfi_adjust_cfa_offset 8\n"
        "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbp, 0\n"
        "push %rdi; .cfi_adjust_cfa_offset 8\n"
        "call *%rdi\n"
        "add $24, %rsp; .cfi_adjust_cfa_offset -24\n"
        "ret; .cfi_endproc\n"
        ".popsection");

// An over-aligned variable beside alloca() makes gcc realign the frame, as CUTLASS's launches do.
OWN_FRAME static void call_from_realigned_frame(bool decoy_is_frame, uintptr_t decoy) {
    _Alignas(64) char aligned[64];
    void *space = alloca(1 + decoy % 64);
    call_past_decoy(compare_with_libc, decoy_is_frame ? (uintptr_t)__builtin_frame_address(0) : decoy);
    KEEP_FRAME(aligned);
    KEEP_FRAME(space);
}

// The first walk cannot tell the decoy from the saved frame pointer, so the second follows the decoy.
TEST_RUNS(a_register_that_is_taken_for_the_frame_pointer_is_not_followed_off_the_stack, 6) {
    uintptr_t top = host_stack_top((uintptr_t)__builtin_frame_address(0));
    const uintptr_t decoys[] = {0, 1, 8, UINTPTR_MAX, top - 1, top - 9};
    for (volatile size_t i = 0; i < 2; i++) call_from_realigned_frame(i == 0, decoys[run]);
}
