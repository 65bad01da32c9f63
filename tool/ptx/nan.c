// Notes the first NaN that each thread stores to global memory, and whether all that it took in was finite.
//
// Testing the result of a multiplication would keep it from fusing with an addition. So only values that
// enter the arithmetic, and values that are stored anyway, are looked at. It adds no branch until the thread
// leaves.
#include "tool/ptx/pass.h"
#include "tool/ptx/statement.h"

#define INPUTS "%cg_nan_inputs" // Zero, or NaN once an input was NaN or infinite.
#define ADDRESS "%cg_nan_address"
#define STORE "%cg_nan_store" // 0, or as cudaguard_nan() takes it.

enum { LONGEST_CHAIN = 6 };

struct nans {
    bool *is_input; // By reg.index: it carries a number into the arithmetic.
};

static bool has_float_type(const struct statement *statement) {
    return slice_among(instruction_type(statement), "f32 f64");
}

// A conversion counts if it is between float and double, or from an integer.
static bool is_arithmetic(const struct statement *statement) {
    if (is_instruction(statement, "cvt"))
        return has_modifier(statement, "f32 f64") &&
               slice_among(instruction_type(statement), "f32 f64 s32 u32 s64 u64 s16 u16") &&
               (!has_float_type(statement) ||
                !has_modifier(statement, "f16 bf16 f16x2 bf16x2 s32 u32 s64 u64 s16 u16 s8 u8"));
    return has_float_type(statement) &&
           is_instruction(statement,
                          "add sub mul fma mad div sqrt rsqrt rcp sin cos lg2 ex2 tanh neg abs min max");
}

// It gives one of its operands as it is.
static bool is_move(const struct statement *statement) {
    const struct operand *source = operand_at(statement, 1);
    return is_instruction(statement, "selp") ||
           (is_instruction(statement, "mov") && result_register(statement) && source->kind != OPERAND_LIST);
}

static bool is_nan_literal(const struct operand *operand, unsigned size) {
    uint64_t bits = (uint64_t)operand->value;
    if (operand->kind == OPERAND_OTHER && operand->token_count == 1 && operand->tokens->text.length > 2) {
        struct slice text = operand->tokens->text;
        char hex[20] = "0x";
        if (!slice_among((struct slice){text.at, 2}, "0f 0F 0d 0D") || text.length >= sizeof hex)
            return false;
        memcpy(hex + 2, text.at + 2, text.length - 2);
        if (!slice_to_integer(slice_of(hex), &bits)) return false;
    } else if (operand->kind != OPERAND_INTEGER) {
        return false;
    }
    return size == 8 ? bits << 1 > 0xffe0000000000000U : (uint32_t)bits << 1 > 0xff000000U;
}

// Marks the registers that the statement's operands come from. False if one of them is a NaN that the code
// spells out, which is then no accident.
// NOLINTNEXTLINE(misc-no-recursion)
static bool mark_inputs(struct nans *nans, const struct statement *statement, unsigned size, int depth) {
    for (size_t i = 1; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const struct reg *reg = operand->kind == OPERAND_REGISTER ? operand->reg : NULL;
        if (!reg && is_nan_literal(operand, size)) return false;
        if (!reg || reg->size < 4 || reg->size > 8 || nans->is_input[reg->index]) continue;
        nans->is_input[reg->index] = true;
        for (const struct reference *write = reg->writes; write; write = write->next)
            if (is_move(write->statement) &&
                (depth == LONGEST_CHAIN || !mark_inputs(nans, write->statement, reg->size, depth + 1)))
                return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool is_computed(const struct reg *reg, int depth) {
    size_t count = 0;
    for (const struct reference *write = reg && depth < LONGEST_CHAIN ? reg->writes : NULL;
         write && count++ < LONGEST_CHAIN; write = write->next) {
        const struct statement *statement = write->statement;
        if (is_arithmetic(statement)) return true;
        if (is_move(statement) && (is_computed(operand_at(statement, 1)->reg, depth + 1) ||
                                   is_computed(operand_at(statement, 2)->reg, depth + 1)))
            return true;
    }
    return false;
}

// A store or an atomic addition to global memory, of floats or of words that may be floats.
static bool stores_numbers(const struct emitter *e, const struct statement *statement,
                           struct access accesses[MAX_ACCESSES]) {
    return is_instruction(statement, "st atom red") && statement_accesses(statement, accesses) > 0 &&
           accesses->space == SPACE_GLOBAL &&
           (accesses->action == SITE_WRITE || has_modifier(statement, "add")) &&
           slice_among(instruction_type(statement), "f32 f64 b32 b64") &&
           provenance_of_access(e->origins, accesses).kind != PROVENANCE_NONE;
}

static const struct operand *stored_operand(const struct statement *statement) {
    return operand_at(statement, 1 + (size_t)statement->has_result);
}

static bool is_number(const struct statement *store, const struct reg *reg) {
    return reg && reg->size == type_size(instruction_type(store)) &&
           (has_float_type(store) || is_computed(reg, 0));
}

static void *prepare(struct emitter *e) {
    struct nans *nans = POOL_NEW(e->pool, struct nans, 1);
    nans->is_input = POOL_NEW(e->pool, bool, e->kernel->register_count);
    bool has_stores = false;
    FOR_EACH_IN_KERNEL (statement, e->kernel) {
        struct access accesses[MAX_ACCESSES];
        unsigned size = type_size(instruction_type(statement));
        if (statement->callee && statement->callee->symbol->is_defined) return NULL;
        if (is_arithmetic(statement) && has_float_type(statement) && !mark_inputs(nans, statement, size, 0))
            return NULL;
        if (!stores_numbers(e, statement, accesses)) continue;
        // A value may also reach the store with no arithmetic, on another path.
        const struct operand *stored = stored_operand(statement);
        for (size_t i = 0; i < stored->token_count; i++) {
            struct reg *reg = stored->tokens[i].reg;
            if (!is_number(statement, reg)) continue;
            has_stores = true;
            struct operand operands[] = {{0}, {OPERAND_REGISTER, reg}};
            if (!mark_inputs(nans, &(struct statement){.operands = operands, .operand_count = 2}, size, 0))
                return NULL;
        }
    }
    return has_stores ? nans : NULL;
}

static void enter(struct emitter *e, void *state) {
    (void)state;
    if (!e->is_light) emit(e, ".reg .b32 %s, %s; .reg .b64 %s", INPUTS, STORE, ADDRESS);
    emit(e, "mov.b32 %s, 0; mov.b32 %s, 0; mov.b64 %s, 0", INPUTS, STORE, ADDRESS);
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    struct access accesses[MAX_ACCESSES];
    if (!stores_numbers(e, statement, accesses)) return;
    const struct operand *stored = stored_operand(statement);
    unsigned size = type_size(instruction_type(statement));
    int64_t offset = 0;
    for (size_t i = 0; i < stored->token_count; i++) {
        const struct reg *reg = stored->tokens[i].reg;
        offset += slice_is(stored->tokens[i].text, ",") ? size : 0;
        if (!is_number(statement, reg)) continue;
        const char *is_first =
            emit_both(e, emit_happens(e, accesses), emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0", STORE));
        is_first = emit_value(e, TYPE_PRED, size == 8 ? "setp.nan.and.f64" : "setp.nan.and.f32", "%s, %s, %s",
                              reg->name, reg->name, is_first);
        emit(e, "selp.b64 %s, %s, %s, %s", ADDRESS, emit_sum(e, emit_address(e, accesses), 8, offset),
             ADDRESS, is_first);
        emit(e, "selp.b32 %s, %u, %s, %s", STORE,
             site_for_access(e, accesses, "nan") << NAN_SITE_SHIFT | size, STORE, is_first);
    }
}

static void after(struct emitter *e, void *state, const struct statement *statement) {
    const struct nans *nans = state;
    if (!statement->has_result || is_arithmetic(statement) || is_move(statement)) return;
    for (unsigned element = written_count(statement); element-- > 0;) {
        const struct reg *reg = written_register(statement, element);
        if (!reg || !nans->is_input[reg->index]) continue;
        // The top half of a double is a float that is not finite if the double is not, or is over 1e306.
        const char *word = reg->name;
        if (reg->size == 8)
            emit(e, "mov.b64 {%s, %s}, %s", new_register(e, TYPE_B32), word = new_register(e, TYPE_B32),
                 reg->name);
        emit(e, "%sfma.rn.f32 %s, %s, 0f00000000, %s", guard_prefix(e, statement), INPUTS,
             emit_value(e, TYPE_B32, "mov.b32", "%s", word), INPUTS);
    }
}

static void leave(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    (void)statement;
    CALL(e, emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", STORE), "cudaguard_nan", STORE, ADDRESS, INPUTS);
}

const struct pass nan_pass = {CHECK_NAN, prepare, enter, leave, before, after};
