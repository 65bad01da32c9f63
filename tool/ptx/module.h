// The outline of a PTX module: its version, and where each function and variable is declared.
#pragma once

#include "tool/ptx/pool.h"
#include "tool/ptx/rewrite.h"
#include "tool/ptx/scanner.h"

enum space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONSTANT,
    SPACE_PARAMETER,
    SPACE_OTHER, // Texture and surface references.
};

// Of "global", "shared::cta" and the like. SPACE_GENERIC for any other word.
enum space space_named(struct slice word);

// What one declaration of a variable or a parameter says.
struct declaration {
    struct slice name;
    struct slice before_name, after_name; // From the state space on, and up to the closing mark.
    enum space space;
    uint64_t size; // 0 for an array of no stated length.
    uint64_t alignment;
    bool is_array, has_initializer;
    bool is_pointer; // Has the attribute .ptr.
};

// Reads from the state space up to, but not including, the closing comma, parenthesis or semicolon.
bool scan_declaration(struct scanner *scanner, struct declaration *declaration);

enum symbol_kind { SYMBOL_VARIABLE, SYMBOL_FUNCTION, SYMBOL_KERNEL };

struct symbol {
    struct slice name;
    enum symbol_kind kind;
    unsigned unit; // Which of the joined -rdc units holds it.
    bool is_visible, is_defined;
    struct declaration variable;
    // Of a function. The first two are without their parentheses, and the body is without its braces.
    struct slice results, parameters, directives, body;
    uint32_t body_line;
};

struct ptx_module {
    struct pool pool;
    const char *problem; // Why it cannot be used, or NULL.
    unsigned version;    // 87 for PTX 8.7.
    struct slice target; // Such as sm_90a.
    unsigned architecture;
    bool is_debug; // Built with -G.
    struct symbol *symbols;
    size_t symbol_count;
};

// What `name` means in `unit`: a definition if there is one, else a declaration, else NULL.
const struct symbol *module_find(const struct ptx_module *module, struct slice name, unsigned unit);
