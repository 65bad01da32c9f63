// Where the calling thread is in a Python program. Needs no GIL: a thread's own frames stand still
// while it is inside a C call.
#pragma once

#include <stdbool.h>

// It lives for ever, and its texts are safe to print.
struct script_line {
    int line;
    const char *path, *function;
    const struct stack *_Atomic stack; // The one that has this line and no frames, once it is made.
};

// The innermost line that is the user's own. NULL unless the process is CPython 3.8 to 3.14.
const struct script_line *python_line(void);

// This thread is one on which PyTorch runs backward().
bool python_runs_backward_pass(void);
