#include "base/big_stack.h"

#include "common/common.h"

#include <sys/mman.h>

#define STACK_BYTES (32 * MIB)

// Not swapcontext(), about which ASan warns in the program's output.
void call_on_stack(void *state, void (*work)(void *state), void *top);

bool run_on_big_stack(void (*work)(void *state), void *state) {
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return false;
    call_on_stack(state, work, stack + STACK_BYTES);
    munmap(stack, STACK_BYTES);
    return true;
}
