// Reads a kernel's name and parameter types out of its demangled signature. The driver knows each
// parameter's size, but never its type.
#pragma once

#include "common/number_format.h"
#include "common/text.h"

enum parameter_class {
    PARAMETER_OPAQUE,
    PARAMETER_POINTER,
    PARAMETER_SIGNED,
    PARAMETER_UNSIGNED,
    PARAMETER_REAL
};

struct parameter_type {
    enum parameter_class class;
    bool points_to_const;
    uint16_t element_size; // Of what a pointer points to, if that is a plain number or vector.
    enum element_format format;
    bool points_to_volatile; // Or to an atomic: it is meant to be shared with running code.
};

// Fills up to `capacity` types, and returns how many parameters the signature has. A name with no
// parameter list, as an extern "C" kernel has, gives 0.
size_t signature_parameters(const char *signature, struct parameter_type *types, size_t capacity);

// Adds the function's name without its return type or parameters. Long template arguments
// become "<...>".
void signature_add_name(struct text *text, const char *signature);

// Adds the name and the parameter list, shortened in the same way.
void signature_add_brief(struct text *text, const char *signature);

// The one floating-point type that a kernel's name speaks of, as a framework's templates and a
// vendor's names do. FORMAT_OTHER if it names none, or several.
enum element_format signature_hinted_format(const char *signature);
