// Call stacks as raw return addresses. The cudaguard program turns them into names, later.
#pragma once

#include "base/python.h"

#include "common/common.h"

// Deep enough to get from a launch inside unoptimised Thrust back to the user's code.
enum { STACK_DEPTH = 48 };

// Equal stacks share one record, which lives for ever: the pointer identifies a call site.
struct stack {
    const struct stack *next_in_bucket;
    _Atomic size_t live_blocks; // Allocated here and not yet freed.

    const struct script_line *script; // NULL unless Python is making the call.

    const char *_Atomic operator_name; // See operators_name_launch().
    _Atomic bool feeds_vendor;         // A block from here has been given to one of NVIDIA's kernels.
    size_t depth;
    uintptr_t frames[]; // Innermost first.
};

// Where the enclosing function's return address is kept. The caller's frame pointer is just below.
#define RETURN_SLOT() ((const uintptr_t *)__builtin_frame_address(0) + 1)

// The calling thread's stack, from the return address in `return_slot` outwards. Never NULL.
const struct stack *stack_capture(const uintptr_t *return_slot);

// The same for a framework's call. Under Python only its innermost frames are kept: the rest say nothing.
const struct stack *stack_capture_briefly(const uintptr_t *return_slot);
// Under Python, the Python line alone.
const struct stack *stack_capture_script(const uintptr_t *return_slot);
// The same from a signal handler, where `instruction` is the one that was interrupted.
const struct stack *stack_capture_interrupted(uintptr_t instruction, const struct script_line *script);
