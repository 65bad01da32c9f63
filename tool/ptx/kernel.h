// One kernel and the functions that it calls, as statements whose names are resolved.
//
// Scopes are flattened: each register, label and variable is one object with a name of its own in the output.
// So a statement can be printed anywhere in its function, and more than once.
#pragma once

#include "tool/ptx/module.h"

struct statement;

// One place that writes or reads a register.
struct reference {
    struct reference *next;
    struct statement *statement;
    unsigned element; // Its place in a vector operand.
};

// A register. A 64-bit parameter or result of a device function has one too, which no instruction names:
// st.param writes it and ld.param reads it. So analyses follow values through calls.
struct reg {
    size_t index; // In kernel.registers.
    const char *name;
    struct slice type; // As declared, such as ".b64".
    unsigned size;     // In bytes; 0 for a predicate or a vector.
    bool is_parameter;
    struct function *function;
    struct reference *writes, *reads;
};

struct variable {
    struct declaration declared;
    const char *name;
    struct function *function; // That declares it, or NULL.
    size_t index;              // In kernel.variables.
    bool is_external;
    // The copy reaches the original module's variable through its address, and does not declare it.
    bool is_redirected;
    int kernel_parameter;   // Which one it is, or -1.
    struct reg *passed;     // The register that stands for it, if it is a 64-bit argument or result.
    struct function *taker; // Of an argument or a result: the function that is called.
};

struct label {
    const char *name;
    struct statement *statement;
    size_t use_count;                 // Of the operands that name it.
    const struct statement *last_use; // Or NULL.
};

// At most one of the pointers is set. `text` is then what follows the name, such as ".x".
struct token {
    struct slice text;
    struct reg *reg;
    struct variable *variable;
    struct label *label;
    struct function *function;
};

enum operand_kind {
    OPERAND_OTHER,    // Such as %tid.x, a float, a label or p|q.
    OPERAND_REGISTER, // `reg`
    OPERAND_INTEGER,  // `value`
    OPERAND_VARIABLE, // The address of `variable`, plus `value`.
    OPERAND_ADDRESS,  // [`reg` + `value`], [`variable` + `value`] or [`value`]
    OPERAND_LIST,     // In braces or parentheses.
};

struct operand {
    enum operand_kind kind;
    struct reg *reg;
    struct variable *variable;
    int64_t value;
    struct token *tokens;
    size_t token_count;
};

enum statement_kind {
    STATEMENT_INSTRUCTION,
    STATEMENT_LABEL,
    STATEMENT_DIRECTIVE, // .pragma, or .branchtargets with its label. It has one operand, which holds the
                         // rest.
    STATEMENT_PARAMETER, // Declares `variable`, for a call.
    STATEMENT_OPEN,      // The braces around a call.
    STATEMENT_CLOSE,
};

struct statement {
    enum statement_kind kind;
    size_t index; // Counts through all the kernel's functions, for tables that a pass keeps.
    size_t block; // Equal for the statements of one basic block.
    uint32_t line;
    size_t accesses_before, collectives_before; // In its function.
    bool is_in_loop;                            // It lies between a branch and an earlier target of it.
    struct function *function;

    struct reg *guard; // Of @p or @!p.
    bool guard_is_negated;
    struct slice opcode;   // "ld.global.f32"
    struct slice mnemonic; // "ld"
    struct operand *operands;
    size_t operand_count;
    bool has_result;      // The first operand is written.
    struct reg **results; // Its elements, with NULL for _.
    size_t result_count;

    struct label *label;
    struct variable *variable;
    struct function *callee; // Of a direct call.
};

struct function {
    const struct symbol *symbol; // Not defined for vprintf, malloc and the like.
    const char *name;
    struct variable **parameters, **results;
    size_t parameter_count, result_count;
    struct statement *statements;
    size_t statement_count;
    size_t call_count; // Used while looking for recursion.
                       // Those that it declares lie in these parts of the kernel's lists.
    size_t first_register, end_of_registers, first_variable, end_of_variables;
};

struct kernel {
    struct pool *pool;
    const struct ptx_module *module;
    struct function **functions; // The kernel itself is the first.
    struct variable **variables; // All but parameters.
    struct reg **registers;
    size_t function_count, variable_count, register_count, statement_count;
    bool has_unknown_calls;
    const char *obstacle; // Why a copy of it would not work, or NULL.
};

#define FOR_EACH_STATEMENT(statement, function)                                                              \
    for (struct statement *statement = (function)->statements;                                               \
         statement && statement != (function)->statements + (function)->statement_count; statement++)

// Runs through the statements of all functions. `break` ends only one function's.
#define FOR_EACH_IN_KERNEL(statement, kernel)                                                                \
    for (size_t function_ = 0; function_ < (kernel)->function_count; function_++)                            \
        FOR_EACH_STATEMENT (statement, (kernel)->functions[function_])

// Returns NULL, or why the kernel cannot be read.
const char *kernel_read(struct kernel *kernel, struct pool *pool, const struct ptx_module *module,
                        const char *name);
