// Finds 32-bit arithmetic that wraps on its way into an address.
//
// Beside each 32-bit register that leads to an address goes its value in 64-bit arithmetic, and beside each
// 64-bit one its error: what must be added to undo the wrapping. An access is reported only if the corrected
// address lies in the pointer's block. Anything that reduces a value to a range, as a hash does, starts
// afresh.
#include "tool/ptx/pass.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"
#include "tool/ptx/worklist.h"

#include <inttypes.h>

struct overflow {
    bool *may_be_off; // Its exact value may differ from its own. By reg.index, as is the next.
    bool *is_followed;
};

// x - x / n * n is a remainder, and wraps back if x did.
static bool takes_remainder(const struct statement *statement) {
    const struct operand *second = operand_at(statement, 2);
    if (is_instruction(statement, "mad mul"))
        return second->kind == OPERAND_INTEGER && (int32_t)second->value < 0;
    const struct statement *source = second->reg ? only_write(second->reg) : NULL;
    return is_instruction(statement, "sub") && source && is_instruction(source, "mul mad shl and");
}

// The result is what exact arithmetic on the operands would give, but for wrapping.
static bool is_exact(const struct statement *statement) {
    const struct reg *result = result_register(statement);
    if (!result || !has_integer_type(statement) || has_modifier(statement, "hi cc sat") ||
        (result->size != 4 && result->size != 8))
        return false;
    for (size_t i = 1; i < statement->operand_count; i++)
        if (statement->operands[i].kind != OPERAND_REGISTER && statement->operands[i].kind != OPERAND_INTEGER)
            return false;
    if (is_instruction(statement, "cvt"))
        return slice_among(statement->opcode, "cvt.s64.s32 cvt.u64.u32") && operand_at(statement, 1)->reg &&
               operand_at(statement, 1)->reg->size == 4;
    if (is_instruction(statement, "shl")) return operand_at(statement, 2)->kind == OPERAND_INTEGER;
    if (result->size == 4)
        return is_instruction(statement, "mov add sub mul mad") && !has_modifier(statement, "wide") &&
               !takes_remainder(statement);
    return is_instruction(statement, "mov add sub mul mad cvta");
}

static bool is_checked(const struct emitter *e, const struct access *access) {
    return access->address->reg && !is_window(access->space) &&
           provenance_of_access(e->origins, access).kind != PROVENANCE_NONE;
}

static void find_wrapping(const struct kernel *kernel, struct overflow *overflow) {
    struct worklist list = worklist_empty(kernel);
    FOR_EACH_IN_KERNEL (statement, kernel)
        if (is_exact(statement) && result_register(statement)->size == 4 && !is_instruction(statement, "mov"))
            worklist_add(&list, statement);
    for (const struct statement *statement; (statement = worklist_take(&list));) {
        const struct reg *result = is_exact(statement) ? result_register(statement) : NULL;
        if (!result || overflow->may_be_off[result->index]) continue;
        overflow->may_be_off[result->index] = true;
        worklist_add_all(&list, result->reads);
    }
}

static void follow(struct overflow *overflow, struct worklist *list, const struct reg *reg) {
    if (!reg || !overflow->may_be_off[reg->index] || overflow->is_followed[reg->index]) return;
    overflow->is_followed[reg->index] = true;
    worklist_add_all(list, reg->writes);
}

static void *prepare(struct emitter *e) {
    const struct kernel *kernel = e->kernel;
    struct overflow *overflow = POOL_NEW(e->pool, struct overflow, 1);
    *overflow = (struct overflow){POOL_NEW(e->pool, bool, kernel->register_count),
                                  POOL_NEW(e->pool, bool, kernel->register_count)};
    find_wrapping(kernel, overflow);
    struct worklist list = worklist_empty(kernel);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct access accesses[MAX_ACCESSES];
        for (size_t i = statement_accesses(statement, accesses); i-- > 0;)
            if (is_checked(e, &accesses[i])) follow(overflow, &list, accesses[i].address->reg);
    }
    for (const struct statement *statement; (statement = worklist_take(&list));)
        for (size_t i = 1; is_exact(statement) && i < statement->operand_count; i++)
            follow(overflow, &list, statement->operands[i].reg);
    return overflow;
}

static bool is_followed(const struct overflow *overflow, const struct reg *reg) {
    return reg && overflow->is_followed[reg->index];
}

static const char *companion(struct emitter *e, const struct reg *reg) {
    return FORMAT(e, "%s_exact", reg->name);
}

static void enter(struct emitter *e, void *state) {
    for (size_t i = e->function->first_register; i < e->function->end_of_registers; i++)
        if (is_followed(state, e->kernel->registers[i]))
            emit(e, ".reg .b64 %s", companion(e, e->kernel->registers[i]));
}

// PTX does not say which values have a sign. Taking all as signed errs towards silence.
static const char *emit_exact_32(struct emitter *e, const struct overflow *overflow,
                                 const struct operand *operand) {
    if (!operand->reg) return FORMAT(e, "%d", (int32_t)operand->value);
    if (is_followed(overflow, operand->reg)) return companion(e, operand->reg);
    return emit_value(e, TYPE_B64, "cvt.s64.s32", "%s", operand->reg->name);
}

// The 64 bits that an operand gives, and what they should have been.
struct value {
    const char *actual, *exact;
};

static struct value emit_wide_value(struct emitter *e, const struct overflow *overflow,
                                    const struct operand *operand, bool is_signed) {
    if (!operand->reg) return (struct value){emit_operand(e, operand), emit_operand(e, operand)};
    struct value value = {operand->reg->name};
    bool is_narrow = operand->reg->size == 4;
    if (is_narrow)
        value.actual = emit_value(e, TYPE_B64, is_signed ? "cvt.s64.s32" : "cvt.u64.u32", "%s", value.actual);
    if (!is_followed(overflow, operand->reg))
        value.exact = value.actual;
    else if (is_narrow && is_signed)
        value.exact = companion(e, operand->reg);
    else
        value.exact = emit_value(e, TYPE_B64, is_narrow ? "max.s64" : "add.s64", "%s, %s",
                                 companion(e, operand->reg), value.actual);
    return value;
}

static const char *emit_in_64_bits(struct emitter *e, const struct statement *statement,
                                   const char *const operands[3]) {
    if (is_instruction(statement, "mad"))
        return emit_value(e, TYPE_B64, "mad.lo.s64", "%s, %s, %s", operands[0], operands[1], operands[2]);
    if (is_instruction(statement, "mul"))
        return emit_value(e, TYPE_B64, "mul.lo.s64", "%s, %s", operands[0], operands[1]);
    if (is_instruction(statement, "shl"))
        return emit_value(e, TYPE_B64, "shl.b64", "%s, %s", operands[0], operands[1]);
    if (!is_instruction(statement, "add sub")) return operands[0];
    return emit_value(e, TYPE_B64, is_instruction(statement, "add") ? "add.s64" : "sub.s64", "%s, %s",
                      operands[0], operands[1]);
}

static const char *emit_companion_value(struct emitter *e, const struct overflow *overflow,
                                        const struct statement *statement) {
    const char *actual[3];
    const char *exact[3];
    bool is_narrow = result_register(statement)->size == 4;
    for (size_t i = 0; i < COUNT_OF(exact); i++) {
        const struct operand *operand = operand_at(statement, i + 1);
        struct value value = is_narrow
                                 ? (struct value){NULL, emit_exact_32(e, overflow, operand)}
                                 : emit_wide_value(e, overflow, operand, has_modifier(statement, "s32"));
        actual[i] = value.actual;
        exact[i] = value.exact;
    }
    const char *result = emit_in_64_bits(e, statement, exact);
    return is_narrow
               ? result
               : emit_value(e, TYPE_B64, "sub.s64", "%s, %s", result, emit_in_64_bits(e, statement, actual));
}

static void check(struct emitter *e, const struct access *access) {
    const char *error = companion(e, access->address->reg);
    const char *address = emit_address(e, access);
    struct pointer_bounds bounds = emit_access_bounds(e, access);
    const char *meant = emit_value(e, TYPE_B64, "add.s64", "%s, %s", address, error);
    const char *offset = emit_value(e, TYPE_B64, "sub.s64", "%s, %s", meant, bounds.start);
    // Unknown bounds have the size -1.
    const char *is_wrong = emit_value(e, TYPE_PRED, "setp.lt.u64", "%s, %s", offset, bounds.size);
    is_wrong = emit_value(e, TYPE_PRED, "setp.gt.and.s64", "%s, 0, %s", bounds.size, is_wrong);
    is_wrong = emit_value(e, TYPE_PRED, "setp.ne.and.s64", "%s, 0, %s", error, is_wrong);
    const char *fine = new_label(e);
    emit(e, "@!%s bra %s", emit_both(e, emit_happens(e, access), is_wrong), fine);
    const char *site = FORMAT(e, "%u", site_for_access(e, access, "overflow"));
    emit(e, "mov.b32 %s, %s", REPORTED,
         CALL(e, NULL, "cudaguard_overflow", address, meant, bounds.origin, site, REPORTED));
    emit_label(e, fine);
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;)
        if (is_checked(e, &accesses[i]) && is_followed(state, accesses[i].address->reg))
            check(e, &accesses[i]);
    const struct reg *result = result_register(statement);
    if (is_followed(state, result) && is_exact(statement))
        emit(e, "%smov.b64 %s, %s", guard_prefix(e, statement), companion(e, result),
             emit_companion_value(e, state, statement));
}

static void after(struct emitter *e, void *state, const struct statement *statement) {
    for (unsigned element = is_exact(statement) ? 0 : written_count(statement); element-- > 0;) {
        const struct reg *reg = written_register(statement, element);
        if (!is_followed(state, reg)) continue;
        if (reg->size == 4)
            emit(e, "%scvt.s64.s32 %s, %s", guard_prefix(e, statement), companion(e, reg), reg->name);
        else
            emit(e, "%smov.b64 %s, 0", guard_prefix(e, statement), companion(e, reg));
    }
}

static void left_out(struct emitter *e, void *state, const struct statement *statement) {
    before(e, state, statement);
    after(e, state, statement);
}

const struct pass overflow_pass = {CHECK_INDEX_OVERFLOW, prepare,        enter,
                                   .before = before,     .after = after, .left_out = left_out,
                                   .is_sampled = true};
