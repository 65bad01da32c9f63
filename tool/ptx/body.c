#include "tool/ptx/body.h"

#include "tool/ptx/rounding.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/suspects.h"
#include "tool/ptx/tracking.h"

static const struct pass *const passes[] = {
#define PASS(name) &name##_pass,
#include "tool/ptx/passes.def"
#undef PASS
};

#define LIGHT_ENTRY "$cg_light"

// Which passes to run.
enum { UNSAMPLED = 1, SAMPLED = 2 };

static bool is_among(const struct body_writer *writer, size_t pass, unsigned kinds) {
    return writer->states[pass] && kinds & (passes[pass]->is_sampled ? SAMPLED : UNSAMPLED);
}

static unsigned kinds_in_version(const struct body_writer *writer) {
    return writer->e->is_light ? UNSAMPLED : UNSAMPLED | SAMPLED;
}

#define RUN_HOOKS_OF(writer, kinds, hook, ...)                                                               \
    for (size_t i = 0; i < COUNT_OF(passes); i++)                                                            \
        if (is_among(writer, i, kinds) && passes[i]->hook)                                                   \
    passes[i]->hook((writer)->e, (writer)->states[i], ##__VA_ARGS__)
#define RUN_HOOKS(writer, hook, ...) RUN_HOOKS_OF(writer, kinds_in_version(writer), hook, __VA_ARGS__)

struct body_writer body_writer_for(struct emitter *e) {
    struct body_writer writer = {e, POOL_NEW(e->pool, void *, COUNT_OF(passes)), plan_rounding(e->kernel)};
    FOR_EACH_IN_KERNEL (statement, e->kernel) {
        e->may_need_lockstep |= has_modifier(statement, "volatile");
        e->keeps_threads |= is_instruction(statement, "wgmma");
    }
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        if (e->checks & passes[i]->checks) writer.states[i] = passes[i]->prepare ? passes[i]->prepare(e) : e;
        e->has_sampled_checks |= is_among(&writer, i, SAMPLED);
    }
    if (e->has_sampled_checks) writer.versions = plan_versions(e);
    return writer;
}

const char *parameter_declaration(struct emitter *e, const struct variable *variable) {
    if (carries_bounds(e, variable)) return FORMAT(e, TRACKED_PARAMETER, variable->name);
    return FORMAT(e, "%.*s%s%.*s", SLICE(variable->declared.before_name), variable->name,
                  SLICE(variable->declared.after_name));
}

const char *emit_needs_slow_version(const struct body_writer *writer, const struct access *access) {
    const char *any = NULL;
    for (size_t i = 0; i < COUNT_OF(passes) && !writer->e->may_need_lockstep; i++) {
        if (!is_among(writer, i, kinds_in_version(writer)) || !passes[i]->needs_slow_version) continue;
        const char *needs = passes[i]->needs_slow_version(writer->e, writer->states[i], access);
        if (needs) any = emit_either(writer->e, any, needs);
    }
    return any;
}

static const char *emit_needs_full_version(const struct body_writer *writer) {
    struct emitter *e = writer->e;
    const char *any = emit_value(e, TYPE_PRED, "mov.pred", "0");
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        if (!is_among(writer, i, SAMPLED)) continue;
        const char *needs = passes[i]->needs_full_version
                                ? passes[i]->needs_full_version(e, writer->states[i])
                                : emit_always(e);
        if (needs) any = emit_either(e, any, needs);
    }
    return any;
}

static void write_choice_of_version(const struct body_writer *writer) {
    struct emitter *e = writer->e;
    if (e->function != e->kernel->functions[0]) {
        emit_version_of_caller(e, LIGHT_ENTRY);
        return;
    }
    const char *full = emit_choice_by_sample(e, LIGHT_ENTRY);
    emit(e, "@!%s bra.uni %s", emit_needs_full_version(writer), LIGHT_ENTRY);
    emit_start_of_full_version(e, full);
}

// Each version sets these registers for itself. Otherwise what the full one spills, the light one would too.
static void start_version(const struct body_writer *writer) {
    emit_suspects_entry(writer->e);
    RUN_HOOKS_OF(writer, UNSAMPLED, enter);
}

void write_entry(const struct body_writer *writer) {
    struct emitter *e = writer->e;
    e->is_light = false;
    emit(e, ".reg .b64 %s; .reg .b32 %s; mov.b32 %s, 0", LAUNCH, REPORTED, REPORTED);
    emit(e, ".reg .b64 %s", THREAD);
    if (e->function == e->kernel->functions[0])
        emit(e, "cvta.param.u64 %s, %s; mov.b64 %s, 0", LAUNCH, LAUNCH_PARAMETER, THREAD);
    else
        emit(e, "ld.param.b64 %s, [%s]; ld.param.b64 %s, [$thread]", LAUNCH, LAUNCH_PARAMETER, THREAD);
    if (writer->versions.has_light) write_choice_of_version(writer);
    start_version(writer);
    RUN_HOOKS_OF(writer, SAMPLED, enter);
}

bool write_light_entry(const struct body_writer *writer) {
    writer->e->is_light = writer->versions.has_light;
    if (!writer->e->is_light) return false;
    emit_label(writer->e, LIGHT_ENTRY);
    start_version(writer);
    RUN_HOOKS_OF(writer, SAMPLED, enter_light);
    return true;
}

static bool precedes_light_version(const struct body_writer *writer) {
    return writer->versions.has_light && !writer->e->is_light;
}

static void write_label(const struct body_writer *writer, const struct statement *statement) {
    struct emitter *e = writer->e;
    emit_label(e, label_name(e, statement->label));
    if (!precedes_light_version(writer) || !writer->versions.may_change_at[statement->index]) return;
    const char *change = new_label(e);
    emit(e, "@%s bra.uni %s", emit_has_checked_enough(e), change);
    FILE *hot = emit_to(e, e->cold);
    emit_label(e, change);
    RUN_HOOKS_OF(writer, SAMPLED, leave, statement);
    emit_change_of_version(e, statement->label);
    emit_to(e, hot);
}

// Our functions take LAUNCH and THREAD before their own arguments. The runtime's malloc takes LAUNCH, and its
// free a site too.
static void write_call(struct emitter *e, const struct statement *call) {
    size_t target = operand_at(call, 0)->kind == OPERAND_LIST;
    const char *name = call->callee->name;
    const char *added = "$launch";
    emit(e, ".param .b64 $launch; st.param.b64 [$launch], %s", LAUNCH);
    if (calls_external(call, "malloc free")) {
        name = FORMAT(e, "cudaguard_%s", name);
        use_runtime(e, name);
    } else {
        emit(e, ".param .b64 $callers_thread; st.param.b64 [$callers_thread], %s", THREAD);
        added = "$launch, $callers_thread";
    }
    if (calls_external(call, "free")) {
        emit(e, ".param .b32 $site; st.param.b32 [$site], %u",
             site_for(e, call, "free", (struct ptx_site){.action = SITE_FREE}));
        added = "$launch, $site";
    }
    const struct operand *arguments = operand_at(call, target + 1);
    const char *rest = arguments->token_count > 2 ? FORMAT(e, ", %s", emit_operand(e, arguments) + 1) : ")";
    const char *results = target ? FORMAT(e, "%s, ", emit_operand(e, operand_at(call, 0))) : "";
    emit(e, "%scall %s%s, (%s%s", guard_prefix(e, call), results, name, added, rest);
}

static void write_leaving(const struct body_writer *writer, const struct statement *statement) {
    struct emitter *e = writer->e;
    const char *stay = statement->guard ? new_label(e) : NULL;
    if (stay) emit(e, "@%s%s bra %s", statement->guard_is_negated ? "" : "!", statement->guard->name, stay);
    RUN_HOOKS(writer, leave, statement);
    emit_judgement_on_leaving(e);
    emit(e, "%.*s", SLICE(statement->mnemonic));
    if (stay) emit_label(e, stay);
}

static void run_hooks_before(const struct body_writer *writer, const struct statement *statement) {
    RUN_HOOKS(writer, before, statement);
    RUN_HOOKS_OF(writer, writer->e->is_light ? SAMPLED : 0, before_in_light, statement);
}

static void write_instruction(const struct body_writer *writer, const struct statement *statement) {
    struct emitter *e = writer->e;
    emit_line(e, statement->line);
    run_hooks_before(writer, statement);
    if (is_instruction(statement, "trap")) emit_judgement(e);
    if (is_instruction(statement, "ret exit")) {
        write_leaving(writer, statement);
    } else if (statement->callee && !calls_external(statement, "vprintf __assertfail")) {
        (void)fputs("\t{\n", e->out);
        write_call(e, statement);
        (void)fputs("\t}\n", e->out);
    } else if (!emit_with_fixed_rounding(e, writer->rounding, statement)) {
        emit_instruction(e, statement, NULL, NULL);
    }
    emit_bounds_update(e, statement);
    RUN_HOOKS(writer, after, statement);
    if (precedes_light_version(writer)) emit_barrier_count(e, statement);
}

// A brace is never a function's last statement.
static bool opens_failed_assertion(const struct statement *brace) {
    const struct variable *argument = brace[1].variable;
    return argument && argument->taker && slice_is(argument->taker->symbol->name, "__assertfail");
}

void write_punctuation(struct emitter *e, const struct statement *statement) {
    switch (statement->kind) {
    case STATEMENT_DIRECTIVE: emit(e, "%s", emit_operand(e, operand_at(statement, 0))); break;
    case STATEMENT_PARAMETER: emit(e, "%s", parameter_declaration(e, statement->variable)); break;
    case STATEMENT_OPEN: (void)fputs("\t{\n", e->out); break;
    case STATEMENT_CLOSE: (void)fputs("\t}\n", e->out); break;
    case STATEMENT_INSTRUCTION:
    case STATEMENT_LABEL: break;
    }
}

void write_statement(const struct body_writer *writer, const struct statement *statement) {
    if (statement->label) write_label(writer, statement);
    if (statement->kind == STATEMENT_OPEN && opens_failed_assertion(statement)) emit_judgement(writer->e);
    if (statement->kind == STATEMENT_INSTRUCTION)
        write_instruction(writer, statement);
    else
        write_punctuation(writer->e, statement);
}

// `guard` is as guard_prefix() gives it.
static void zero_results(struct emitter *e, const struct statement *statement, const char *guard) {
    for (unsigned element = written_count(statement); element-- > 0;) {
        const struct reg *reg = written_register(statement, element);
        if (!reg || reg->size == 0) continue;
        if (reg->size == 16)
            emit(e, "%smov.b128 %s, {%s, %s}", guard, reg->name, emit_value(e, TYPE_B64, "mov.b64", "0"),
                 emit_value(e, TYPE_B64, "mov.b64", "0"));
        else if (reg->size == 1)
            emit(e, "%scvt.u8.u32 %s, 0", guard, reg->name);
        else
            emit(e, "%smov.b%u %s, 0", guard, reg->size * 8, reg->name);
    }
}

// Whether what the statement's results held before it still matters.
static bool needs_old_results(const struct statement *statement) {
    for (size_t i = 1; i < statement->operand_count; i++)
        for (size_t j = 0; j < statement->operands[i].token_count; j++)
            for (unsigned element = written_count(statement); element-- > 0;)
                if (statement->operands[i].tokens[j].reg &&
                    statement->operands[i].tokens[j].reg == written_register(statement, element))
                    return true;
    return statement->guard;
}

// Sampled checks have branches of their own, and so need one around them.
static void write_with_branch(const struct body_writer *writer, const struct statement *statement,
                              const char *is_left_out) {
    struct emitter *e = writer->e;
    const char *left_out = new_label(e);
    const char *done = new_label(e);
    emit(e, "@%s bra %s", is_left_out, left_out);
    write_statement(writer, statement);
    emit(e, "bra %s", done);
    emit_label(e, left_out);
    zero_results(e, statement, "");
    emit_bounds_update(e, statement);
    RUN_HOOKS(writer, left_out, statement);
    emit_label(e, done);
}

void write_unless_left_out(const struct body_writer *writer, const struct statement *statement,
                           const char *is_left_out) {
    struct emitter *e = writer->e;
    if (makes_sampled_checks(e)) {
        write_with_branch(writer, statement, is_left_out);
        return;
    }
    e->made_if = emit_both(e, emit_guard(e, statement), emit_not(e, is_left_out));
    run_hooks_before(writer, statement);
    // To ptxas, a register that only guarded instructions write is in use from the function's start.
    bool zeroes_first = !needs_old_results(statement);
    if (zeroes_first) zero_results(e, statement, "");
    emit_instruction(e, statement, NULL, NULL);
    RUN_HOOKS(writer, after, statement);
    e->made_if = NULL;
    if (!zeroes_first) zero_results(e, statement, FORMAT(e, "@%s ", is_left_out));
    emit_bounds_update(e, statement);
}
