// The framework's operator that some work is part of.
#pragma once

#include <stdbool.h>

struct operator_name {
    const char *name; // NULL if there is none, or it is not known.
    bool in_backward_pass;
};

// The outermost one that this thread is in.
struct operator_name operator_current(void);
void operator_set_current(const char *name);
