// Tells a loop that polls one word from code that reads a result, by following the machine code.
#pragma once

#include "base/stack.h"
#include "base/x86.h"

// A thread that is about to read `address`, with the instruction at the top of `stack`.
struct interrupted_read {
    uintptr_t address, instruction;
    uint64_t registers[X86_REGISTERS];
    const struct stack *stack;
};

// True if some path leads back to the same read of the same address, other than through a call on the stack
// `producer`: a loop that starts the work again is not waiting for it. Needs a roomy stack. Signal-safe.
bool read_is_polling(const struct interrupted_read *read, const struct stack *producer);
