// Turns a library call's arguments into operands, by the rows of api/libraries.def.
#pragma once

#include "state/library_call.h"

// Slow: the caller keeps the answer.
struct library_form library_form_of(const char *symbol);

// NULL if it is not known.
const char *library_parameter_name(const struct library_routine *routine, size_t index);

// Adds the call's operands, given its copy, its values and its form. It may ask the library about a handle.
void library_describe(struct library_call *call);
