#include "tool/ptx/sinking.h"

#include "tool/ptx/ahead.h"
#include "tool/ptx/statement.h"

enum { MOST_PUT_OFF = 512, MOST_READS = 256, MOST_WRITES = 4 };

struct sinking {
    bool *may_sink, *is_put_off; // By statement.index.
    size_t put_off_count;
};

// Its inputs hold the same from here until `end`.
static bool has_lasting_inputs(const struct statement *statement, const struct statement *end) {
    for (size_t i = 1; i < statement->operand_count; i++) {
        for (size_t j = 0; j < statement->operands[i].token_count; j++) {
            const struct reg *reg = statement->operands[i].tokens[j].reg;
            size_t count = 0;
            for (const struct reference *write = reg ? reg->writes : NULL; write; write = write->next)
                if (++count > MOST_WRITES ||
                    (write->statement->index >= statement->index && write->statement->index <= end->index))
                    return false;
        }
    }
    return true;
}

static bool is_address_in(const struct reg *reg, const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;)
        if (accesses[i].address->reg == reg) return true;
    return false;
}

// Its result leads only to addresses, all before `end`.
static bool makes_address(const struct sinking *sinking, const struct statement *statement,
                          const struct statement *end) {
    const struct reg *result = result_register(statement);
    size_t count = 0;
    for (const struct reference *read = result->reads; read; read = read->next) {
        const struct statement *use = read->statement;
        if (++count > MOST_READS || use->index <= statement->index || use->index >= end->index ||
            !(sinking->may_sink[use->index] || is_address_in(result, use)))
            return false;
    }
    return count > 0 && only_write(result);
}

struct sinking *plan_sinking(const struct emitter *e) {
    struct sinking *sinking = POOL_NEW(e->pool, struct sinking, 1);
    sinking->may_sink = POOL_NEW(e->pool, bool, e->kernel->statement_count);
    sinking->is_put_off = POOL_NEW(e->pool, bool, e->kernel->statement_count);
    for (size_t i = 0; i < e->kernel->function_count; i++) {
        const struct function *function = e->kernel->functions[i];
        const struct statement *end = NULL; // Of the straight code in hand.
        for (size_t j = function->statement_count; j-- > 0;) {
            const struct statement *statement = &function->statements[j];
            bool is_target = statement->label && statement->label->use_count > 0;
            if (!end || is_target || is_branch(statement) || statement->kind == STATEMENT_OPEN ||
                statement->kind == STATEMENT_CLOSE)
                end = statement;
            sinking->may_sink[statement->index] = can_compute_ahead(e, statement) &&
                                                  has_lasting_inputs(statement, end) &&
                                                  makes_address(sinking, statement, end);
        }
    }
    return sinking;
}

bool put_off(struct sinking *sinking, const struct statement *statement) {
    if (!sinking->may_sink[statement->index] || sinking->put_off_count == MOST_PUT_OFF) return false;
    sinking->put_off_count++;
    return sinking->is_put_off[statement->index] = true;
}

// NOLINTNEXTLINE(misc-no-recursion)
void write_inputs(struct sinking *sinking, const struct body_writer *writer,
                  const struct statement *statement) {
    for (size_t i = 0; i < statement->operand_count && sinking->put_off_count > 0; i++) {
        for (size_t j = 0; j < statement->operands[i].token_count; j++) {
            const struct reg *reg = statement->operands[i].tokens[j].reg;
            const struct statement *write = reg ? only_write(reg) : NULL;
            if (!write || !sinking->is_put_off[write->index]) continue;
            sinking->is_put_off[write->index] = false;
            sinking->put_off_count--;
            write_inputs(sinking, writer, write);
            write_statement(writer, write);
        }
    }
}
