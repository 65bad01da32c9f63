// Works out which root each address comes from.
//
// PTX has no pointer type, so this follows values from where pointers arise (parameters, variables, loads)
// through the arithmetic that keeps a pointer in its block. Where that is unsure, it claims nothing.
#pragma once

#include "tool/ptx/access.h"
#include "tool/ptx/derivation.h"

struct root {
    struct ptx_root described;
    const struct variable *variable; // NULL for a parameter.
    size_t index;                    // In origins.roots.
    uint64_t start;                  // In the variable. Not 0 only for an object in a frame.
    bool is_pointer;                 // A word of the parameters that the kernel uses as one.
};

enum provenance_kind {
    PROVENANCE_UNSET,
    PROVENANCE_NONE,    // Nothing to check against.
    PROVENANCE_STATIC,  // Always `root`.
    PROVENANCE_TRACKED, // Known only at run time, so its bounds travel in registers beside it.
};

struct provenance {
    enum provenance_kind kind;
    struct root *root;
    bool is_generic; // A generic address, where the root lies in shared or local memory.
    bool has_offset; // It is always `offset` bytes from the root's start.
    int64_t offset;
    bool is_displaced; // See derivation.displaces.
    bool is_searched;  // An address of no known descent: its block is looked up from its own value.
    bool is_needed;    // Some access is checked against its bounds.
    unsigned uses;     // enum root_use
};

struct origins {
    const struct kernel *kernel;
    enum value_class *classes; // These two by reg.index.
    struct provenance *registers;
    struct root **roots; // Those that are used. The given ones come first.
    size_t root_count, given_root_count;
    unsigned other_uses;

    struct root **variable_roots; // By variable.index.
    struct root **object_roots; // By the index of a statement that takes the address of an object in a frame.
    struct root ***parameter_roots; // By parameter and word.
};

struct origins *find_origins(const struct kernel *kernel);

// Of a register, a variable, or the base of an address with its offset.
struct provenance provenance_of(const struct origins *origins, const struct operand *operand);
// The same for an access, but PROVENANCE_NONE if the root lies in another space than the access.
struct provenance provenance_of_access(const struct origins *origins, const struct access *access);

// As derive(), but knowing which registers are searched.
struct derivation derivation_of(const struct origins *origins, const struct statement *statement,
                                unsigned element);
struct root *parameter_root(const struct origins *origins, const struct derivation *derivation);

static inline bool is_given(const struct root *root) { return root->described.kind <= ROOT_VARIABLE; }
enum space root_space(const struct root *root);
// Shared and local addresses are 32-bit offsets into a window of the generic address space.
static inline bool is_window(enum space space) { return space == SPACE_SHARED || space == SPACE_LOCAL; }
