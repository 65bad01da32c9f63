#include "tool/ptx/rounding.h"

#include "tool/ptx/statement.h"

enum { LONGEST_CHAIN = 4 };

// A multiplication that names no rounding.
struct product {
    const struct statement *statement;
    size_t use_count;
    bool is_fusable;
    bool is_fused;
};

// A product as it reaches an addition, perhaps through mov and neg.
struct term {
    struct product *product;
    bool is_negated;
};

struct choice {
    size_t run;             // Equal for statements that ptxas keeps in one basic block.
    size_t checks_before;   // How many earlier statements may get a check.
    struct product product; // Of a multiplication.
    struct term terms[2];   // Of an addition.
    int fused_term;         // From 1, or 0.
    bool is_fixed;
};

struct rounding {
    struct choice *choices; // By statement.index, as is the next.
    bool *is_declared;      // The product's factors have their registers.
};

static bool may_fuse(const struct statement *statement, const char *mnemonics) {
    return is_instruction(statement, mnemonics) && !has_modifier(statement, "rn rz rm rp") &&
           slice_among(instruction_type(statement), "f32 f64 f16 f16x2 bf16 bf16x2");
}

// ptxas turns these into branches or calls before it fuses anything.
static bool ends_run(const struct statement *statement) {
    if (statement->guard || is_instruction(statement, "call brx ret exit trap")) return true;
    if (is_instruction(statement, "div rem") && slice_among(instruction_type(statement), "u64 s64"))
        return true;
    return is_instruction(statement, "div sqrt rcp") && has_modifier(statement, "rn rz rm rp");
}

static void number_runs(const struct kernel *kernel, struct choice *choices) {
    // A label does not begin a block if all that leads to it is the statement before.
    bool *is_target = POOL_NEW(kernel->pool, bool, kernel->statement_count);
    bool *jumps = POOL_NEW(kernel->pool, bool, kernel->statement_count);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        const struct operand *targets = operand_at(statement, 0);
        for (size_t i = 0; i < targets->token_count; i++) {
            const struct label *label = targets->tokens[i].label;
            if (label && (statement->guard || label->statement != statement + 1))
                is_target[label->statement->index] = jumps[statement->index] = true;
        }
    }
    size_t run = 0;
    size_t checks = 0;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct access accesses[MAX_ACCESSES];
        run += is_target[statement->index] || statement->guard;
        choices[statement->index] = (struct choice){run, checks};
        run += ends_run(statement) || jumps[statement->index];
        checks += statement_accesses(statement, accesses) > 0 || is_collective(statement) ||
                  is_instruction(statement, "mbarrier fence membar cp") || has_integer_type(statement);
    }
}

// Follows the value that `from` writes to its uses. Any but an addition in the same run rules out fusing.
// NOLINTNEXTLINE(misc-no-recursion)
static void follow(struct choice *choices, const struct statement *from, struct term term, int depth) {
    const struct reg *value = result_register(from);
    if (!value || depth > LONGEST_CHAIN || !only_write(value)) {
        term.product->is_fusable = false;
        return;
    }
    for (const struct reference *read = value->reads; read && term.product->is_fusable; read = read->next) {
        const struct statement *use = read->statement;
        struct choice *choice = &choices[use->index];
        bool is_near = choice->run == choices[from->index].run && use->index > from->index;
        bool is_first = operand_at(use, 1)->reg == value;
        bool is_second = operand_at(use, 2)->reg == value;
        if (is_near && is_first && is_instruction(use, "mov neg")) {
            follow(choices, use, (struct term){term.product, term.is_negated != is_instruction(use, "neg")},
                   depth + 1);
        } else if (is_near && is_first != is_second && may_fuse(use, "add sub") &&
                   has_modifier(use, "ftz") == has_modifier(term.product->statement, "ftz")) {
            choice->terms[is_second] = term;
            term.product->use_count++;
        } else {
            term.product->is_fusable = false;
        }
    }
}

// Fuses the addition's product with fewer uses, or else the first, if it has no more than `most_uses`. The
// other is then needed as it is, and so is not fused again.
static void choose(struct choice *addition, size_t most_uses) {
    struct product *products[2] = {addition->terms[0].product, addition->terms[1].product};
    if (products[0] && products[0] == products[1]) products[0]->is_fusable = false;
    FOR_EACH_ITEM (product, products)
        if (*product && !(*product)->is_fusable) *product = NULL;
    int chosen = !products[0] || (products[1] && products[1]->use_count < products[0]->use_count);
    if (addition->fused_term || !products[chosen] || products[chosen]->use_count > most_uses) return;
    addition->fused_term = chosen + 1;
    products[chosen]->is_fused = true;
    if (products[!chosen]) products[!chosen]->is_fusable = false;
}

// Fixes the runs in which a check may come between a fused product and its addition.
static void fix_split_runs(const struct kernel *kernel, struct choice *choices) {
    bool *is_split = POOL_NEW(kernel->pool, bool, 2 * kernel->statement_count + 1);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        const struct choice *choice = &choices[statement->index];
        if (!choice->fused_term) continue;
        const struct statement *product = choice->terms[choice->fused_term - 1].product->statement;
        is_split[choice->run] |= choices[product->index].checks_before != choice->checks_before;
    }
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct choice *choice = &choices[statement->index];
        choice->is_fixed = is_split[choice->run] && (choice->fused_term || choice->product.is_fused);
    }
}

const struct rounding *plan_rounding(const struct kernel *kernel) {
    struct rounding *rounding = POOL_NEW(kernel->pool, struct rounding, 1);
    struct choice *choices = rounding->choices =
        POOL_NEW(kernel->pool, struct choice, kernel->statement_count);
    rounding->is_declared = POOL_NEW(kernel->pool, bool, kernel->statement_count);
    if (kernel->module->is_debug) {
        FOR_EACH_IN_KERNEL (statement, kernel)
            choices[statement->index].is_fixed = may_fuse(statement, "mul add sub");
        return rounding;
    }
    number_runs(kernel, choices);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        if (!may_fuse(statement, "mul") || has_modifier(statement, "sat")) continue;
        struct product *product = &choices[statement->index].product;
        *product = (struct product){statement, .is_fusable = true};
        follow(choices, statement, (struct term){product}, 0);
    }
    // ptxas takes the products with one use first.
    FOR_EACH_IN_KERNEL (statement, kernel) choose(&choices[statement->index], 1);
    FOR_EACH_IN_KERNEL (statement, kernel) choose(&choices[statement->index], SIZE_MAX);
    fix_split_runs(kernel, choices);
    return rounding;
}

// "fma.rn.ftz.f32" for "add.ftz.f32".
static const char *rounded_opcode(struct emitter *e, const struct statement *statement,
                                  struct slice mnemonic) {
    size_t skipped = statement->mnemonic.length;
    return FORMAT(e, "%.*s.rn%.*s", SLICE(mnemonic), (int)(statement->opcode.length - skipped),
                  statement->opcode.at + skipped);
}

// A copy of a factor, in case its register changes before the addition.
static const char *factor_name(struct emitter *e, const struct statement *product, size_t operand) {
    return FORMAT(e, "%%cg_factor_%zu_%zu", product->index, operand);
}

static void keep_factors(struct emitter *e, const struct rounding *rounding,
                         const struct statement *product) {
    unsigned bits = 8 * type_size(instruction_type(product));
    const char *type = slice_among(instruction_type(product), "f32 f64") ? "f" : "b";
    for (size_t i = 1; i <= 2; i++) {
        if (!rounding->is_declared[product->index])
            (void)fprintf(e->declarations, "\t.reg .b%u %s;\n", bits, factor_name(e, product, i));
        emit(e, "mov.%s%u %s, %s", type, bits, factor_name(e, product, i),
             emit_operand(e, operand_at(product, i)));
    }
    rounding->is_declared[product->index] = true;
}

static const char *emit_signed(struct emitter *e, const struct statement *addition, const char *value,
                               bool is_negated) {
    if (!is_negated) return value;
    struct slice type = instruction_type(addition);
    static const enum value_type types[] = {[2] = TYPE_B16, [4] = TYPE_B32, [8] = TYPE_B64};
    return emit_value(e, types[type_size(type)], FORMAT(e, "neg.%.*s", SLICE(type)), "%s", value);
}

static void emit_fused(struct emitter *e, const struct statement *addition, const struct choice *choice) {
    const struct term *term = &choice->terms[choice->fused_term - 1];
    bool subtracts = is_instruction(addition, "sub");
    bool is_second = choice->fused_term == 2;
    const struct statement *product = term->product->statement;
    const char *factor =
        emit_signed(e, addition, factor_name(e, product, 1), term->is_negated != (subtracts && is_second));
    const char *addend = emit_signed(e, addition, emit_operand(e, operand_at(addition, is_second ? 1 : 2)),
                                     subtracts && !is_second);
    emit(e, "%s %s, %s, %s, %s", rounded_opcode(e, addition, slice_of("fma")),
         emit_operand(e, operand_at(addition, 0)), factor, factor_name(e, product, 2), addend);
}

bool emit_with_fixed_rounding(struct emitter *e, const struct rounding *rounding,
                              const struct statement *statement) {
    const struct choice *choice = &rounding->choices[statement->index];
    if (!choice->is_fixed) return false;
    if (choice->product.is_fused) keep_factors(e, rounding, statement);
    if (choice->fused_term)
        emit_fused(e, statement, choice);
    else
        emit_instruction(e, statement, rounded_opcode(e, statement, statement->mnemonic), NULL);
    return true;
}
