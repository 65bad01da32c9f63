#include "tool/ptx/emit.h"

#include "tool/ptx/statement.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_INSTRUCTIONS = 1000000 }; // ptxas would take minutes.

struct site_key {
    struct site_key *next;
    const char *purpose;
    uint32_t index;
};

void emit(struct emitter *e, const char *format, ...) {
    if (++e->instruction_count > MAX_INSTRUCTIONS) e->obstacle = "it is too long";
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(e->out, "\t%s;\n", pool_format_list(e->pool, format, arguments));
    va_end(arguments);
}

const char *new_register(struct emitter *e, enum value_type type) {
    return FORMAT(e, "%%cg%c%zu", "phrd"[type], e -> register_counts[type]++);
}

const char *emit_value(struct emitter *e, enum value_type type, const char *opcode, const char *format, ...) {
    const char *result = new_register(e, type);
    va_list arguments;
    va_start(arguments, format);
    emit(e, "%s %s, %s", opcode, result, pool_format_list(e->pool, format, arguments));
    va_end(arguments);
    return result;
}

const char *new_label(struct emitter *e) { return FORMAT(e, "$cg%zu", e->label_count++); }

void emit_label(struct emitter *e, const char *label) { (void)fprintf(e->out, "%s:\n", label); }

FILE *emit_to(struct emitter *e, FILE *out) {
    FILE *before = e->out;
    e->out = out;
    e->line = 0;
    return before;
}

void emit_line(struct emitter *e, uint32_t line) {
    if (line != e->line) (void)fprintf(e->out, "\t.loc 1 %u 0\n", line);
    e->line = line;
}

const char *label_name(struct emitter *e, const struct label *label) {
    return e->is_light ? FORMAT(e, "%s%s", label->name, LIGHT_SUFFIX) : label->name;
}

const char *register_name(const struct emitter *e, const struct reg *reg) {
    return e->aliases[reg->index].name ? e->aliases[reg->index].name : reg->name;
}

const char *emit_launch_field(struct emitter *e, enum value_type type, size_t offset) {
    bool is_kernel = e->function == e->kernel->functions[0];
    const char *opcode = FORMAT(e, "ld%s.b%d", is_kernel ? ".param" : "", type == TYPE_B64 ? 64 : 32);
    return emit_value(e, type, opcode, "[%s+%zu]", is_kernel ? LAUNCH_PARAMETER : LAUNCH, offset);
}

bool is_literal(const char *value, uint64_t *number) { return slice_to_integer(slice_of(value), number); }

const char *emit_resized(struct emitter *e, const char *value, unsigned from, unsigned to) {
    uint64_t number;
    if (from == to || (is_literal(value, &number) && number <= UINT32_MAX)) return value;
    return emit_value(e, to == 8 ? TYPE_B64 : TYPE_B32, to == 8 ? "cvt.u64.u32" : "cvt.u32.u64", "%s", value);
}

const char *emit_variable_address(struct emitter *e, const struct variable *variable, unsigned size,
                                  bool is_generic) {
    enum space space = variable->declared.space;
    if (is_window(space) && !is_generic && size == 4)
        return emit_value(e, TYPE_B32, "mov.u32", "%s", variable->name);
    const char *opcode = "mov.u64";
    if (is_window(space) && is_generic) opcode = space == SPACE_SHARED ? "cvta.shared.u64" : "cvta.local.u64";
    const char *address = variable->is_redirected
                              ? ROOT_FIELD(e, e->origins->variable_roots[variable->index], value)
                              : emit_value(e, TYPE_B64, opcode, "%s", variable->name);
    return emit_resized(e, address, 8, size);
}

const char *emit_sum(struct emitter *e, const char *value, unsigned size, int64_t step) {
    if (step == 0) return value;
    if (size == 4) return emit_value(e, TYPE_B32, "add.s32", "%s, %d", value, (int32_t)step);
    return emit_value(e, TYPE_B64, "add.s64", "%s, %" PRId64, value, step);
}

static const char *token_name(struct emitter *e, const struct token *token) {
    if (token->reg) return register_name(e, token->reg);
    if (token->variable)
        return token->variable->is_redirected ? emit_variable_address(e, token->variable, 8, false)
                                              : token->variable->name;
    if (token->label) return label_name(e, token->label);
    return token->function ? token->function->name : "";
}

const char *emit_operand(struct emitter *e, const struct operand *operand) {
    if (operand == e->substituted) return e->substitute;
    if (operand->kind == OPERAND_REGISTER) return register_name(e, operand->reg);
    if (operand->kind == OPERAND_VARIABLE && operand->variable->is_redirected)
        return emit_sum(e, emit_variable_address(e, operand->variable, 8, false), 8, operand->value);
    char *text;
    size_t length;
    FILE *joined = open_memstream(&text, &length);
    if (!joined) abort();
    for (size_t i = 0; i < operand->token_count; i++) {
        const struct token *token = &operand->tokens[i];
        bool follows_directive = i > 0 && slice_starts_with(token[-1].text, ".") && !token[-1].reg;
        (void)fprintf(joined, "%s%s%.*s", follows_directive ? " " : "", token_name(e, token),
                      SLICE(token->text));
    }
    if (fclose(joined) != 0) abort();
    const char *kept = FORMAT(e, "%s", text);
    free(text);
    return kept;
}

const char *guard_prefix(const struct emitter *e, const struct statement *statement) {
    if (e->made_if) return FORMAT(e, "@%s ", e->made_if);
    if (!statement->guard) return "";
    return FORMAT(e, "@%s%s ", statement->guard_is_negated ? "!" : "", register_name(e, statement->guard));
}

// The copy reads the original's constants where they lie in global memory.
static const char *opcode_in_copy(struct emitter *e, const struct statement *statement) {
    struct slice opcode = statement->opcode;
    if (instruction_space(statement) != SPACE_CONSTANT) return FORMAT(e, "%.*s", SLICE(opcode));
    if (!is_instruction(statement, "ld cvta"))
        e->obstacle = "it asks whether an address is in constant memory";
    const char *space = memmem(opcode.at, opcode.length, ".const", strlen(".const"));
    size_t before = (size_t)(space - opcode.at);
    struct slice after = {space + strlen(".const"), opcode.length - before - strlen(".const")};
    return FORMAT(e, "%.*s.global%s%.*s", (int)before, opcode.at,
                  is_instruction(statement, "ld") ? ".nc" : "", SLICE(after));
}

void emit_instruction(struct emitter *e, const struct statement *statement, const char *opcode,
                      const char *result) {
    const char **operands = POOL_NEW(e->pool, const char *, statement->operand_count);
    for (size_t i = 0; i < statement->operand_count; i++)
        operands[i] = i == 0 && result ? result : emit_operand(e, &statement->operands[i]);
    (void)fprintf(e->out, "\t%s%s", guard_prefix(e, statement),
                  opcode ? opcode : opcode_in_copy(e, statement));
    for (size_t i = 0; i < statement->operand_count; i++)
        (void)fprintf(e->out, "%s %s", i ? "," : "", operands[i]);
    (void)fputs(";\n", e->out);
}

const char *emit_address(struct emitter *e, const struct access *access) {
    const struct operand *address = access->address;
    unsigned size = address_size(access);
    const char *base;
    if (address->reg)
        base = emit_resized(e, register_name(e, address->reg), address->reg->size, size);
    else if (address->variable)
        base = emit_variable_address(e, address->variable, size, access->space == SPACE_GENERIC);
    else
        base = emit_value(e, size == 8 ? TYPE_B64 : TYPE_B32, size == 8 ? "mov.b64" : "mov.b32", "0");
    return emit_sum(e, base, size, address->value);
}

const char *emit_length(struct emitter *e, const struct access *access) {
    if (access->stride)
        return emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %u, %u", emit_operand(e, access->stride),
                          access->stride_factor, access->span);
    return access->size_operand ? emit_operand(e, access->size_operand)
                                : FORMAT(e, "%u", fixed_length(access));
}

const char *emit_both(struct emitter *e, const char *first, const char *second) {
    return first ? emit_value(e, TYPE_PRED, "and.pred", "%s, %s", first, second) : second;
}

const char *emit_either(struct emitter *e, const char *first, const char *second) {
    return first ? emit_value(e, TYPE_PRED, "or.pred", "%s, %s", first, second) : second;
}

const char *emit_has_flag(struct emitter *e, const char *word, uint32_t flag) {
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0",
                      emit_value(e, TYPE_B32, "and.b32", "%s, %u", word, flag));
}

const char *emit_not(struct emitter *e, const char *predicate) {
    return emit_value(e, TYPE_PRED, "not.pred", "%s", predicate);
}

const char *emit_guard(struct emitter *e, const struct statement *statement) {
    if (e->made_if || !statement->guard) return e->made_if;
    const char *guard = register_name(e, statement->guard);
    return statement->guard_is_negated ? emit_not(e, guard) : guard;
}

const char *emit_happens(struct emitter *e, const struct access *access) {
    const char *happens = emit_guard(e, access->statement);
    if (access->skipped_if)
        happens = emit_both(e, happens, emit_not(e, register_name(e, access->skipped_if->reg)));
    if (access->lane_count)
        happens = emit_both(e, happens,
                            emit_value(e, TYPE_PRED, "setp.lt.u32", "%s, %u",
                                       emit_value(e, TYPE_B32, "mov.u32", "%%laneid"), access->lane_count));
    if (access->size_operand)
        happens =
            emit_both(e, happens, emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", emit_length(e, access)));
    return happens;
}

const struct symbol *use_runtime(struct emitter *e, const char *function) {
    const struct symbol *symbol = module_find(e->runtime, slice_of(function), 0);
    if (!symbol) abort();
    e->is_called[symbol - e->runtime->symbols] = true;
    return symbol;
}

const char *emit_call(struct emitter *e, const char *condition, const char *function,
                      const char *const *arguments) {
    const struct symbol *symbol = use_runtime(e, function);
    (void)fputs("\t{\n", e->out);
    struct scanner parameters = scanner_for(symbol->parameters, 0);
    struct declaration declared;
    const char *list = "";
    for (size_t i = 0; scan_declaration(&parameters, &declared); i++, scan_if(&parameters, ",")) {
        emit(e, ".param .b%u $a%zu; st.param.b%u [$a%zu], %s", (unsigned)declared.size * 8, i,
             (unsigned)declared.size * 8, i, i == 0 ? LAUNCH : arguments[i - 1]);
        list = FORMAT(e, "%s%s$a%zu", list, i ? ", " : "", i);
    }
    struct scanner results = scanner_for(symbol->results, 0);
    bool has_result = scan_declaration(&results, &declared);
    unsigned bits = (unsigned)declared.size * 8;
    if (has_result) emit(e, ".param .b%u $r", bits);
    emit(e, "%scall %s%s, (%s)", condition ? FORMAT(e, "@%s ", condition) : "", has_result ? "($r), " : "",
         function, list);
    const char *result =
        has_result ? emit_value(e, bits == 64 ? TYPE_B64 : TYPE_B32, FORMAT(e, "ld.param.b%u", bits), "[$r]")
                   : NULL;
    (void)fputs("\t}\n", e->out);
    return result;
}

uint32_t site_for(struct emitter *e, const struct statement *statement, const char *purpose,
                  struct ptx_site site) {
    struct site_key **keys = &e->statement_sites[statement->index];
    for (const struct site_key *key = *keys; key; key = key->next)
        if (strcmp(key->purpose, purpose) == 0 && e->sites[key->index].action == site.action)
            return key->index;
    struct site_key *key = POOL_NEW(e->pool, struct site_key, 1);
    *key = (struct site_key){*keys, purpose, (uint32_t)e->site_count};
    *keys = key;
    site.ptx_line = statement->line;
    *POOL_APPEND(e->pool, e->sites, e->site_count) = site;
    return key->index;
}

uint32_t site_for_access(struct emitter *e, const struct access *access, const char *purpose) {
    static const enum site_space spaces[SPACE_OTHER + 1] = {[SPACE_GLOBAL] = SITE_GLOBAL,
                                                            [SPACE_SHARED] = SITE_SHARED,
                                                            [SPACE_LOCAL] = SITE_LOCAL,
                                                            [SPACE_CONSTANT] = SITE_CONSTANT};
    const struct root *root = provenance_of_access(e->origins, access).root;
    return site_for(e, access->statement, purpose,
                    (struct ptx_site){.size = access->size,
                                      .space = spaces[access->space],
                                      .action = access->action,
                                      .root = root ? (uint32_t)root->index + 1 : 0});
}
