// Writes PTX. Values are passed around as the text of an operand: a register's name, or a number.
#pragma once

#include "tool/ptx/provenance.h"

#include <stdio.h>

enum value_type { TYPE_PRED, TYPE_B16, TYPE_B32, TYPE_B64, TYPE_COUNT };

// The bounds of a pointer, as three operands. `start` is as wide as the pointer and in the same address
// space; `size` has 64 bits and `origin` 32.
struct pointer_bounds {
    const char *start, *size, *origin;
};

// Stands for a register while statements are computed ahead of their place.
struct alias {
    const char *name;
    struct pointer_bounds bounds;
};

struct emitter {
    struct pool *pool;
    const struct kernel *kernel;
    const struct origins *origins;
    const struct alignments *alignments;
    const struct intervals *intervals;
    unsigned checks;      // enum kernel_check
    const char *obstacle; // Set it to give up on the kernel.
    bool looks_up_blocks, has_sampled_checks;
    // Volatile code may rely on its lanes running in step, so they must not part between the two versions of
    // a region.
    bool may_need_lockstep;
    // No thread may end early: wgmma needs them all, and ptxas stops overlapping it if one could leave.
    bool keeps_threads;

    const struct function *function; // That is being written.
    FILE *out;                       // Where instructions go now.
    FILE *cold;                      // The end of the function, for code that a correct program seldom runs.
    FILE *slow; // The second versions of regions (bounds.h), whose passes may write to `cold` meanwhile.
    FILE *declarations;        // The start of the function.
    FILE *module_declarations; // Before all functions.
    bool is_in_slow_version;   // Of a region (bounds.h).
    // While it is set, this predicate stands for the guard of the statement that is written.
    const char *made_if;
    bool is_light; // The version of the function (versions.h).
    uint32_t line; // Of the input, as last given in a .loc.
    size_t register_counts[TYPE_COUNT], instruction_count, label_count, suspect_count;
    struct alias *aliases; // By reg.index.
    // While a pass sets these, emit_operand() gives `substitute` for that operand.
    const struct operand *substituted;
    const char *substitute;

    const struct ptx_module *runtime; // tool/ptx/device
    bool *is_called;                  // By the runtime's symbol.
    struct ptx_site *sites;
    size_t site_count;
    struct site_key **statement_sites;
};

// Whether the version that is being written has the sampled checks (versions.h).
static inline bool makes_sampled_checks(const struct emitter *e) {
    return e->has_sampled_checks && !e->is_light;
}

// Each function has these two registers: the generic address of the check_parameters, and the thread's memory
// of where it has gone wrong, which the runtime keeps (device/report.h).
#define LAUNCH "%cg_launch"
#define REPORTED "%cg_reported"
// And this one: the generic address of memory that the thread keeps across calls, if a pass sets it.
#define THREAD "%cg_thread"
// The kernel's added parameter.
#define LAUNCH_PARAMETER "$cg_parameters"

// Ends the names of the original's labels in the light version.
#define LIGHT_SUFFIX "_light"

#define FORMAT(e, ...) pool_format((e)->pool, __VA_ARGS__)

// One instruction, without its semicolon.
void emit(struct emitter *e, const char *format, ...) PRINTF_LIKE(2);
// "OPCODE new register, OPERANDS;". Returns the register.
const char *emit_value(struct emitter *e, enum value_type type, const char *opcode, const char *format, ...)
    PRINTF_LIKE(4);
const char *new_register(struct emitter *e, enum value_type type);
const char *new_label(struct emitter *e);
void emit_label(struct emitter *e, const char *label);
// Sends what follows to `out`, and returns where it went before.
FILE *emit_to(struct emitter *e, FILE *out);
// What follows belongs to this line of the input.
void emit_line(struct emitter *e, uint32_t line);

const char *label_name(struct emitter *e, const struct label *label);
const char *register_name(const struct emitter *e, const struct reg *reg);
// The operand as an instruction can take it.
const char *emit_operand(struct emitter *e, const struct operand *operand);
// "@%p ", "@!%p " or "".
const char *guard_prefix(const struct emitter *e, const struct statement *statement);
// The statement as it was. `opcode` and `result`, unless NULL, take the place of its own.
void emit_instruction(struct emitter *e, const struct statement *statement, const char *opcode,
                      const char *result);

// A field of the added parameter, of 32 or 64 bits.
const char *emit_launch_field(struct emitter *e, enum value_type type, size_t offset);
#define LAUNCH_FIELD(e, type, field) emit_launch_field(e, type, offsetof(struct check_parameters, field))
static inline size_t root_offset(const struct root *root) {
    return sizeof(struct check_parameters) + root->index * sizeof(struct bounds);
}
#define ROOT_FIELD(e, root, field)                                                                           \
    emit_launch_field(e, TYPE_B64, root_offset(root) + offsetof(struct bounds, field))

// The "and" and the "or" of two predicates, or just `second` if `first` is NULL.
const char *emit_both(struct emitter *e, const char *first, const char *second);
const char *emit_either(struct emitter *e, const char *first, const char *second);
const char *emit_not(struct emitter *e, const char *predicate);
// A predicate that is true if the statement runs, or NULL if it always does.
const char *emit_guard(struct emitter *e, const struct statement *statement);

// A predicate that is true if the 32-bit `word` has any bit of `flag`.
const char *emit_has_flag(struct emitter *e, const char *word, uint32_t flag);

static inline enum value_type type_of_size(unsigned size) { return size == 8 ? TYPE_B64 : TYPE_B32; }
// Whether the operand is a number and no register.
bool is_literal(const char *value, uint64_t *number);
// `value` plus a constant, of 4 or 8 bytes.
const char *emit_sum(struct emitter *e, const char *value, unsigned size, int64_t step);
// Truncates or extends with zeros, between 4 and 8 bytes.
const char *emit_resized(struct emitter *e, const char *value, unsigned from, unsigned to);
// The address of a variable, of 4 or 8 bytes, in its own space unless `is_generic`.
const char *emit_variable_address(struct emitter *e, const struct variable *variable, unsigned size,
                                  bool is_generic);
// Addresses in shared and local space have 4 bytes, and others 8.
static inline unsigned address_size(const struct access *access) { return is_window(access->space) ? 4 : 8; }
// Where the access begins, in its own space and address_size().
const char *emit_address(struct emitter *e, const struct access *access);
// How many bytes it touches, in 32 bits.
const char *emit_length(struct emitter *e, const struct access *access);
// A predicate that is true if the access happens, or NULL if it always does.
const char *emit_happens(struct emitter *e, const struct access *access);

// Calls a function of tool/ptx/device with LAUNCH and then `arguments`, if the predicate `condition` is NULL
// or true. Each argument must have the size of its parameter. Returns a new register with the result, if any.
const char *emit_call(struct emitter *e, const char *condition, const char *function,
                      const char *const *arguments);
#define CALL(e, condition, function, ...)                                                                    \
    emit_call(e, condition, function, (const char *[]){__VA_ARGS__, NULL})
// Notes that the output needs this function of the runtime.
const struct symbol *use_runtime(struct emitter *e, const char *function);

// The index in the table of sites for one purpose, such as a pass's name, at one statement. Made on first
// use.
uint32_t site_for(struct emitter *e, const struct statement *statement, const char *purpose,
                  struct ptx_site site);
uint32_t site_for_access(struct emitter *e, const struct access *access, const char *purpose);
