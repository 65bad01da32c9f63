// Questions about one statement. Lists of words are separated by single spaces.
#pragma once

#include "tool/ptx/kernel.h"

// An instruction whose mnemonic is one of these, as in is_instruction(statement, "ld st").
bool is_instruction(const struct statement *statement, const char *mnemonics);
// As in has_modifier(statement, "relaxed acquire").
bool has_modifier(const struct statement *statement, const char *modifiers);
// Takes the next modifier off `rest`, which starts as the opcode. Empty at the end.
struct slice next_modifier(struct slice *rest);
// The last type in the opcode, such as "u32". Empty if it has none.
struct slice instruction_type(const struct statement *statement);
bool has_integer_type(const struct statement *statement);
// The first state space in the opcode.
enum space instruction_space(const struct statement *statement);

// An operand of kind OPERAND_OTHER with no tokens if there are too few.
const struct operand *operand_at(const struct statement *statement, size_t index);
// The register that is the whole result, or NULL.
struct reg *result_register(const struct statement *statement);
// The one statement that writes it, or NULL if there are more or none, or if that one is guarded.
struct statement *only_write(const struct reg *reg);

// It may pass control elsewhere than to the next statement, and so ends a basic block. A call does not.
bool is_branch(const struct statement *statement);
// The label that a bra goes to. NULL for other statements.
const struct statement *branch_target(const struct statement *statement);
// A label that a later statement names.
bool starts_loop(const struct statement *statement);
// Threads must reach it together, or it tells them whether they did: barriers, shuffles, mma and the like.
bool is_collective(const struct statement *statement);
// A call of this function, which the module does not define.
bool calls_external(const struct statement *statement, const char *names);
