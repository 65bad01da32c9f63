// What kind of function a line of CUDA source is in, by its keywords. Macros are not expanded.
#pragma once

#include "common/common.h"

enum scope { SCOPE_NONE, SCOPE_HOST, SCOPE_KERNEL, SCOPE_DEVICE, SCOPE_HOST_DEVICE };

struct line_scope {
    enum scope scope;
    bool has_tokens; // It is neither blank, nor a comment, nor for the preprocessor.
    int line_count;  // Of the whole text.
};

struct line_scope scope_of_line(const char *text, int line);
