#include "tool/ptx/taint.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/worklist.h"

enum flow { FLOW_NONE, FLOW_COPY, FLOW_SELECT, FLOW_SHUFFLE, FLOW_COMPUTE };

static enum flow flow_of(const struct statement *statement) {
    if (!statement->has_result) return FLOW_NONE;
    // Halves that are packed or unpacked may be a field and its padding.
    if (is_instruction(statement, "mov"))
        return operand_at(statement, 1)->kind == OPERAND_REGISTER && result_register(statement) ? FLOW_COPY
                                                                                                : FLOW_NONE;
    if (is_instruction(statement, "cvt"))
        return has_modifier(statement, "f16 bf16 f32 f64") ? FLOW_COMPUTE : FLOW_COPY;
    if (is_instruction(statement, "cvta") || slice_is(statement->opcode, "not.pred")) return FLOW_COPY;
    if (is_instruction(statement, "selp")) return FLOW_SELECT;
    if (is_instruction(statement, "shfl")) return has_modifier(statement, "sync") ? FLOW_SHUFFLE : FLOW_NONE;
    // With a third operand, the other condition may settle the matter.
    if (is_instruction(statement, "setp")) return statement->operand_count == 3 ? FLOW_COMPUTE : FLOW_NONE;
    return is_instruction(
               statement,
               "add sub mul mad shl xor fma div rem min max abs neg sqrt rsqrt rcp sin cos lg2 ex2 tanh")
               ? FLOW_COMPUTE
               : FLOW_NONE;
}

struct taints find_taints(struct emitter *e, const bool *is_source) {
    struct taints taints = {POOL_NEW(e->pool, bool, e->kernel->register_count)};
    struct worklist list = worklist_empty(e->kernel);
    FOR_EACH_IN_KERNEL (statement, e->kernel)
        if (is_source[statement->index]) worklist_add(&list, statement);
    for (const struct statement *statement; (statement = worklist_take(&list));) {
        if (flow_of(statement) == FLOW_NONE && !is_source[statement->index]) continue;
        for (unsigned element = written_count(statement); element-- > 0;) {
            const struct reg *reg = written_register(statement, element);
            if (!reg || taints.is_followed[reg->index]) continue;
            taints.is_followed[reg->index] = true;
            worklist_add_all(&list, reg->reads);
        }
    }
    return taints;
}

const char *taint_of(struct emitter *e, const struct taints *taints, const struct reg *reg) {
    return reg && taints->is_followed[reg->index] ? FORMAT(e, "%s_taint", reg->name) : NULL;
}

// They start clean, since a register may be read before it is written, as in the unused lanes of a shuffle.
void declare_taints(struct emitter *e, const struct taints *taints) {
    for (size_t i = e->function->first_register; i < e->function->end_of_registers; i++) {
        const char *taint = taint_of(e, taints, e->kernel->registers[i]);
        if (taint) emit(e, ".reg .b32 %s; mov.b32 %s, 0", taint, taint);
    }
}

static const char *emit_higher(struct emitter *e, const char *a, const char *b) {
    if (!a || !b) return a ? a : b;
    return emit_value(e, TYPE_B32, "max.u32", "%s, %s", a, b);
}

const char *emit_operand_taint(struct emitter *e, const struct taints *taints,
                               const struct operand *operand) {
    const char *taint = NULL;
    for (size_t i = 0; i < operand->token_count; i++)
        taint = emit_higher(e, taint, taint_of(e, taints, operand->tokens[i].reg));
    return taint;
}

static const char *or_clean(const char *taint) { return taint ? taint : "0"; }

static const char *emit_computed(struct emitter *e, const struct taints *taints,
                                 const struct statement *statement) {
    const char *taint = NULL;
    for (size_t i = 1; i < statement->operand_count; i++) {
        const struct reg *reg = statement->operands[i].reg;
        const char *part = taint_of(e, taints, reg);
        if (part && !(only_write(reg) && flow_of(only_write(reg)) == FLOW_COMPUTE))
            part = emit_value(e, TYPE_B32, "or.b32", "%s, %s", part,
                              emit_value(e, TYPE_B32, "min.u32", "%s, %d", part, TAINT_COMPUTED));
        taint = emit_higher(e, taint, part);
    }
    return taint;
}

static const char *emit_result_taint(struct emitter *e, const struct taints *taints,
                                     const struct statement *statement) {
    const char *first = taint_of(e, taints, operand_at(statement, 1)->reg);
    switch (flow_of(statement)) {
    case FLOW_COPY: return first;
    case FLOW_COMPUTE: return emit_computed(e, taints, statement);
    case FLOW_SELECT:
        return emit_value(e, TYPE_B32, "selp.b32", "%s, %s, %s", or_clean(first),
                          or_clean(taint_of(e, taints, operand_at(statement, 2)->reg)),
                          emit_operand(e, operand_at(statement, 3)));
    case FLOW_SHUFFLE:
        if (!first || statement->guard) break;
        return emit_value(e, TYPE_B32, FORMAT(e, "%.*s", SLICE(statement->opcode)), "%s, %s, %s, %s", first,
                          emit_operand(e, operand_at(statement, 2)),
                          emit_operand(e, operand_at(statement, 3)),
                          emit_operand(e, operand_at(statement, 4)));
    case FLOW_NONE: break;
    }
    return NULL;
}

void emit_taint_update(struct emitter *e, const struct taints *taints, const struct statement *statement) {
    for (unsigned element = written_count(statement); element-- > 0;) {
        const char *own = taint_of(e, taints, written_register(statement, element));
        if (own)
            emit(e, "%smov.b32 %s, %s", guard_prefix(e, statement), own,
                 or_clean(element == 0 ? emit_result_taint(e, taints, statement) : NULL));
    }
}
