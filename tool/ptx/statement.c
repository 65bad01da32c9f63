#include "tool/ptx/statement.h"

bool is_instruction(const struct statement *statement, const char *mnemonics) {
    return statement->kind == STATEMENT_INSTRUCTION && slice_among(statement->mnemonic, mnemonics);
}

struct slice next_modifier(struct slice *rest) {
    const char *dot = rest->length ? memchr(rest->at, '.', rest->length) : NULL;
    if (!dot) return (struct slice){rest->at, 0};
    *rest = (struct slice){dot + 1, rest->length - (size_t)(dot + 1 - rest->at)};
    dot = memchr(rest->at, '.', rest->length);
    return (struct slice){rest->at, dot ? (size_t)(dot - rest->at) : rest->length};
}

bool has_modifier(const struct statement *statement, const char *modifiers) {
    struct slice rest = statement->opcode;
    for (struct slice word = next_modifier(&rest); word.length; word = next_modifier(&rest))
        if (slice_among(word, modifiers)) return true;
    return false;
}

struct slice instruction_type(const struct statement *statement) {
    struct slice rest = statement->opcode;
    struct slice type = {"", 0};
    for (struct slice word = next_modifier(&rest); word.length; word = next_modifier(&rest))
        if (type_size(word) || slice_is(word, "pred")) type = word;
    return type;
}

bool has_integer_type(const struct statement *statement) {
    return slice_among(instruction_type(statement), "b32 u32 s32 b64 u64 s64 b16 u16 s16 b8 u8 s8");
}

enum space instruction_space(const struct statement *statement) {
    struct slice rest = statement->opcode;
    for (struct slice word = next_modifier(&rest); word.length; word = next_modifier(&rest))
        if (space_named(word) != SPACE_GENERIC) return space_named(word);
    return SPACE_GENERIC;
}

const struct operand *operand_at(const struct statement *statement, size_t index) {
    static const struct operand missing = {OPERAND_OTHER};
    return index < statement->operand_count ? &statement->operands[index] : &missing;
}

struct reg *result_register(const struct statement *statement) {
    const struct operand *first = operand_at(statement, 0);
    return statement->has_result && first->kind == OPERAND_REGISTER ? first->reg : NULL;
}

struct statement *only_write(const struct reg *reg) {
    return reg->writes && !reg->writes->next && !reg->writes->statement->guard ? reg->writes->statement
                                                                               : NULL;
}

bool is_branch(const struct statement *statement) {
    return is_instruction(statement, "bra brx ret exit trap");
}

const struct statement *branch_target(const struct statement *statement) {
    const struct operand *target = operand_at(statement, 0);
    bool has_label = is_instruction(statement, "bra") && target->token_count && target->tokens->label;
    return has_label ? target->tokens->label->statement : NULL;
}

bool starts_loop(const struct statement *statement) {
    return statement->label && statement->label->last_use && statement->label->last_use > statement;
}

bool is_collective(const struct statement *statement) {
    return is_instruction(statement, "bar barrier shfl vote match redux activemask elect") ||
           has_modifier(statement, "aligned sync");
}

bool calls_external(const struct statement *statement, const char *names) {
    const struct function *callee = statement->callee;
    return callee && !callee->symbol->is_defined && slice_among(callee->symbol->name, names);
}
