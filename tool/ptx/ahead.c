#include "tool/ptx/ahead.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"

enum { LONGEST_CHAIN = 8, LARGEST_OFFSET = 1 << 30 };

// Special registers other than these, such as %clock, differ from one reading to the next.
static bool is_steady(const struct token *token) {
    return !slice_starts_with(token->text, "%") ||
           slice_among((struct slice){token->text.at, token->text.length - smaller(token->text.length, 2)},
                       "%tid %ntid %ctaid %nctaid") ||
           slice_is(token->text, "%laneid");
}

bool can_compute_ahead(const struct emitter *e, const struct statement *statement) {
    const struct reg *result = result_register(statement);
    bool is_predicate = slice_is(instruction_type(statement), "pred");
    if (!result || statement->guard || result->size == 1 || result->size > 8 ||
        has_modifier(statement, "cc f16 f32 f64") || !(has_integer_type(statement) || is_predicate) ||
        needs_look_up(e, statement))
        return false;
    bool reads_parameter = is_instruction(statement, "ld") &&
                           instruction_space(statement) == SPACE_PARAMETER &&
                           statement->function == e->kernel->functions[0];
    if (!reads_parameter &&
        !is_instruction(statement, "add sub mul mad mov cvt cvta shl shr and or xor not neg min max "
                                   "abs selp setp bfe bfi prmt lop3 mul24 mad24 div rem"))
        return false;
    for (size_t i = 1; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        for (size_t j = 0; j < operand->token_count; j++)
            if (!is_steady(&operand->tokens[j])) return false;
    }
    return true;
}

bool may_fault_ahead(const struct statement *statement) {
    return is_instruction(statement, "ld") && operand_at(statement, 1)->reg;
}

void compute_ahead(struct emitter *e, const struct statement *statement) {
    static const enum value_type types[] = {[0] = TYPE_PRED, [2] = TYPE_B16, [4] = TYPE_B32, [8] = TYPE_B64};
    const struct reg *result = result_register(statement);
    struct alias alias = {new_register(e, types[result->size])};
    emit_instruction(e, statement, NULL, alias.name);
    if (is_tracked(e, result)) alias.bounds = emit_derived_bounds(e, statement, 0);
    e->aliases[result->index] = alias;
}

void forget_aliases(struct emitter *e, const struct statement *first, const struct statement *end) {
    for (const struct statement *statement = first; statement != end; statement++)
        if (result_register(statement)) e->aliases[result_register(statement)->index] = (struct alias){0};
}

// `base` holds at `use` what it held at `sum`, which adds a constant to it.
static bool is_unchanged(const struct reg *base, const struct statement *sum, const struct statement *use) {
    const struct statement *write = only_write(base);
    if (write && write->block == sum->block && write->index < sum->index) return true;
    if (sum->block != use->block || sum->index > use->index) return false;
    size_t count = 0;
    for (const struct reference *other = base->writes; other; other = other->next)
        if (++count > LONGEST_CHAIN ||
            (other->statement->index >= sum->index && other->statement->index < use->index))
            return false;
    return true;
}

struct operand earliest_address(const struct emitter *e, const struct access *access) {
    struct operand address = *access->address;
    for (int steps = 0; steps < LONGEST_CHAIN && address.reg && only_write(address.reg); steps++) {
        const struct statement *sum = only_write(address.reg);
        struct derivation derivation = derivation_of(e->origins, sum, 0);
        struct reg *base = derivation.sources[0].reg;
        if (derivation.kind != DERIVED_COPY || !derivation.has_step || e->origins->object_roots[sum->index] ||
            !base || base->is_parameter || base->size != address.reg->size ||
            derivation.step < -LARGEST_OFFSET || derivation.step > LARGEST_OFFSET ||
            !is_unchanged(base, sum, access->statement))
            break;
        address.reg = base;
        address.value = (int64_t)((uint64_t)address.value + (uint64_t)derivation.step);
    }
    return address;
}
