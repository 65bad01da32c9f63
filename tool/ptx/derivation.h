// How one statement makes a value that may be a pointer. These are the rules that provenance.c applies.
#pragma once

#include "tool/ptx/kernel.h"

// Ordered: a register that is written several times has the highest class of those values.
enum value_class {
    CLASS_INTEGER,
    CLASS_POSSIBLE_POINTER, // 64 bits from a parameter or from memory.
    // A difference of parameters that are not used as pointers, such as two strides. Added to a sure pointer,
    // it is an offset. Otherwise it counts as CLASS_MIXED.
    CLASS_DIFFERENCE,
    CLASS_POINTER,
    CLASS_MIXED, // Made from several possible pointers, as a difference is. Adding it may lead to any block.
};

static inline bool is_mixed(enum value_class class) {
    return class == CLASS_DIFFERENCE || class == CLASS_MIXED;
}

struct derivation {
    enum derivation_kind {
        DERIVED_NOTHING,
        DERIVED_PARAMETER, // The word at `step` in the kernel's `parameter`.
        DERIVED_COPY,      // Stays in the block of sources[0].
        DERIVED_CONVERTED, // The same, in another width or address space.
        DERIVED_SELECTED,  // By selp.
        DERIVED_SUM,       // Of two possible pointers, so in the block of whichever is one.
        DERIVED_LOADED,    // From outside: the block that it points to is looked up.
        DERIVED_GUESSED,   // The same, for a value that may lie anywhere in its block, or outside.
    } kind;
    enum value_class class;
    struct operand sources[2];
    const struct variable *parameter;
    bool has_step; // A copy that adds the constant `step`.
    int64_t step;
    bool displaces; // It adds an unscaled 64-bit number from outside, which could be the distance to another
                    // block.
};

enum { MAX_PARAMETER_BYTES = 32764 };

// The register that `statement` writes as its `element`th result, counting reg.is_parameter. NULL if none.
struct reg *written_register(const struct statement *statement, unsigned element);
unsigned written_count(const struct statement *statement);

// `classes` holds the class of each register.
enum value_class class_of(const enum value_class *classes, const struct operand *operand);
struct derivation derive(const enum value_class *classes, const struct statement *statement,
                         unsigned element);
