#include "base/big_stack.h"

#include "base/arena.h"

#include <sys/mman.h>

#define STACK_BYTES (32 * MIB)

// Not swapcontext(), about which ASan warns in the program's output.
void call_on_stack(void *state, void (*work)(void *state), void *top);

bool run_on_big_stack(void (*work)(void *state), void *state) {
    char *stack = map_own_memory(STACK_BYTES);
    if (!stack) return false;
    call_on_stack(state, work, stack + STACK_BYTES);
    munmap(stack, STACK_BYTES);
    return true;
}
