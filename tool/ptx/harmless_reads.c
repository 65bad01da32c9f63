#include "tool/ptx/harmless_reads.h"

#include "tool/ptx/statement.h"

enum { LONGEST_CHAIN = 4, MOST_USES = 16, FARTHEST_WRITE = 400, DEEPEST_ADDRESS = 8 };

// The lowest index of a statement that compares the results, or SIZE_MAX.
// NOLINTNEXTLINE(misc-no-recursion)
static size_t first_comparison(const struct statement *statement, int depth) {
    size_t first = SIZE_MAX;
    for (unsigned element = written_count(statement); depth < LONGEST_CHAIN && element-- > 0;) {
        const struct reg *value = written_register(statement, element);
        size_t count = 0;
        for (const struct reference *read = value ? value->reads : NULL; read && count++ < MOST_USES;
             read = read->next) {
            const struct statement *use = read->statement;
            if (is_instruction(use, "setp set min max and or") ||
                (is_instruction(use, "st") && instruction_space(use) == SPACE_PARAMETER))
                first = smaller(first, use->index);
            else if (is_instruction(use, "mov cvt"))
                first = smaller(first, first_comparison(use, depth + 1));
        }
    }
    return first;
}

bool is_compared(const struct statement *load) { return first_comparison(load, 0) != SIZE_MAX; }

static bool is_same_operand(const struct operand *a, const struct operand *b, int depth);

// Unoptimized code works each address out again.
// NOLINTNEXTLINE(misc-no-recursion)
static bool is_same_value(const struct reg *a, const struct reg *b, int depth) {
    if (a == b) return true;
    const struct statement *first = a ? only_write(a) : NULL;
    const struct statement *second = b ? only_write(b) : NULL;
    if (!first || !second || depth == DEEPEST_ADDRESS || slice_compare(first->opcode, second->opcode) != 0 ||
        first->operand_count != second->operand_count || first->operand_count > 4)
        return false;
    for (size_t i = 1; i < first->operand_count; i++)
        if (!is_same_operand(&first->operands[i], &second->operands[i], depth + 1)) return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool is_same_operand(const struct operand *a, const struct operand *b, int depth) {
    if (a->kind != b->kind || a->variable != b->variable || a->value != b->value) return false;
    if (a->kind == OPERAND_OTHER && a->token_count && b->token_count)
        return slice_compare(a->tokens->text, b->tokens->text) == 0;
    return is_same_value(a->reg, b->reg, depth);
}

bool is_written_back(const struct access *load) {
    const struct statement *statement = load->statement;
    const struct statement *end = statement->function->statements + statement->function->statement_count;
    size_t comparison = first_comparison(statement, 0);
    for (size_t distance = 1; distance < FARTHEST_WRITE && ++statement != end; distance++) {
        struct access accesses[MAX_ACCESSES];
        if (is_instruction(statement, "bar barrier") && !has_modifier(statement, "warp")) return false;
        if (statement->index > comparison && statement_accesses(statement, accesses) > 0 &&
            accesses->action != SITE_READ && is_same_operand(accesses->address, load->address, 0))
            return true;
    }
    return false;
}

// The compiler turns a choice between truth values, such as `p ? x != 7 : false`, into `p && x != 7`.
static bool is_selection_of(const struct statement *use, const struct reg *value) {
    return is_instruction(use, value->size ? "selp" : "and or");
}

// Where branches join, several statements write one register. A use that follows another of them in its basic
// block never sees what `writer` wrote.
static bool is_replaced_before(const struct statement *use, const struct reg *value,
                               const struct statement *writer) {
    size_t count = 0;
    for (const struct reference *write = value->writes; write && count++ < MOST_USES; write = write->next) {
        const struct statement *other = write->statement;
        if (other->block == use->block && other->block != writer->block && other->index < use->index &&
            !other->guard)
            return true;
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool ends_in_selection(const struct statement *statement, int depth) {
    if (depth == LONGEST_CHAIN || written_count(statement) == 0) return false;
    for (unsigned element = written_count(statement); element-- > 0;) {
        const struct reg *value = written_register(statement, element);
        size_t count = 0;
        for (const struct reference *read = value ? value->reads : NULL; read; read = read->next) {
            const struct statement *use = read->statement;
            if (++count > MOST_USES) return false;
            if (is_selection_of(use, value) || is_replaced_before(use, value, statement)) continue;
            if (value->size == 0 || is_instruction(use, "atom") || !ends_in_selection(use, depth + 1))
                return false;
        }
    }
    return true;
}

bool is_only_selected(const struct statement *statement) { return ends_in_selection(statement, 0); }

bool may_be_speculative(const struct origins *origins, const struct access *load) {
    for (unsigned element = written_count(load->statement); element-- > 0;) {
        const struct reg *value = written_register(load->statement, element);
        if (!value || !value->reads) return true;
    }
    // It moves a load out of its branch only where it knows that the address is good.
    return provenance_of_access(origins, load).has_offset && is_only_selected(load->statement);
}
