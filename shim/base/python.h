// Where the calling thread is in a Python program. Needs no GIL: a thread's own frames stand still
// while it is inside a C call.
#pragma once

// It lives for ever, and its texts are safe to print.
struct script_line {
    int line;
    const char *path, *function;
};

// The innermost line that is the user's own. NULL unless the process is CPython 3.8 to 3.14.
const struct script_line *python_line(void);
