#include "tool/ptx/tracking.h"

#include "tool/ptx/device/suspect.h"
#include "tool/ptx/statement.h"

#include <inttypes.h>

enum { START_OFFSET = 8, SIZE_OFFSET = 16, ORIGIN_OFFSET = 24 }; // In a TRACKED_PARAMETER.

bool is_tracked(const struct emitter *e, const struct reg *reg) {
    const struct provenance *provenance = &e->origins->registers[reg->index];
    return provenance->kind == PROVENANCE_TRACKED && provenance->is_needed;
}

bool carries_bounds(const struct emitter *e, const struct variable *variable) {
    return variable->passed && is_tracked(e, variable->passed);
}

static struct pointer_bounds own_bounds(const struct emitter *e, const struct reg *reg) {
    return (struct pointer_bounds){FORMAT(e, "%s_start", reg->name), FORMAT(e, "%s_size", reg->name),
                                   FORMAT(e, "%s_origin", reg->name)};
}

void declare_bounds(struct emitter *e, const struct reg *reg) {
    struct pointer_bounds own = own_bounds(e, reg);
    emit(e, ".reg .b%u %s; .reg .b64 %s; .reg .b32 %s", reg->size * 8, own.start, own.size, own.origin);
}

static struct pointer_bounds no_bounds(struct emitter *e, unsigned size) {
    return (struct pointer_bounds){emit_value(e, type_of_size(size), FORMAT(e, "mov.b%u", size * 8), "0"),
                                   emit_value(e, TYPE_B64, "mov.b64", "-1"), FORMAT(e, "%d", ORIGIN_NONE)};
}

static const char *emit_with_flag(struct emitter *e, const char *origin, int flag, const char *condition) {
    return emit_value(e, TYPE_B32, "or.b32", "%s, %s", origin,
                      emit_value(e, TYPE_B32, "selp.b32", "%d, 0, %s", flag, condition));
}

struct certainty emit_certainty(struct emitter *e, const struct root *root, struct pointer_bounds bounds) {
    if (!root || root->variable) {
        // A variable is never reached through a pointer to another.
        const char *origin = root ? FORMAT(e, "%d", ORIGIN_SURE) : bounds.origin;
        const char *is_sure = emit_has_flag(e, origin, ORIGIN_SURE);
        return (struct certainty){is_sure, emit_has_flag(e, origin, ORIGIN_CLEAR)};
    }
    const char *clearance =
        emit_launch_field(e, TYPE_B32, root_offset(root) + offsetof(struct bounds, clearance));
    const char *is_start =
        emit_value(e, TYPE_PRED, "setp.eq.u64", "%s, %s", ROOT_FIELD(e, root, value), bounds.start);
    const char *is_sure = emit_value(e, TYPE_PRED, "setp.ne.and.u32", "%s, 0, %s", clearance, is_start);
    return (struct certainty){is_sure,
                              emit_value(e, TYPE_PRED, "setp.ge.u32", "%s, %d", clearance, CLEAR_BYTES)};
}

// Its origin is the plain index.
static struct pointer_bounds root_bounds(struct emitter *e, const struct root *root, unsigned size,
                                         bool is_generic) {
    struct pointer_bounds bounds = {.origin = FORMAT(e, "%zu", root->index)};
    if (is_given(root)) {
        bounds.start = emit_resized(e, ROOT_FIELD(e, root, start), 8, size);
        bounds.size = ROOT_FIELD(e, root, size);
        return bounds;
    }
    bounds.start =
        emit_sum(e, emit_variable_address(e, root->variable, size, is_generic), size, (int64_t)root->start);
    bounds.size = root->described.kind == ROOT_DYNAMIC_SHARED
                      ? emit_resized(e, emit_value(e, TYPE_B32, "mov.u32", "%%dynamic_smem_size"), 4, 8)
                      : FORMAT(e, "%" PRIu64, root->described.size);
    return bounds;
}

// Adds the flags that a tracked pointer carries.
static struct pointer_bounds with_flags(struct emitter *e, const struct root *root,
                                        struct pointer_bounds bounds) {
    if (!root) return bounds;
    if (root->variable) {
        bounds.origin = FORMAT(e, "%zu", root->index | ORIGIN_SURE);
        return bounds;
    }
    struct certainty certainty = emit_certainty(e, root, root_bounds(e, root, 8, false));
    bounds.origin = emit_with_flag(e, bounds.origin, ORIGIN_SURE, certainty.is_sure);
    bounds.origin = emit_with_flag(e, bounds.origin, ORIGIN_CLEAR, certainty.is_clear);
    if (e->checks & CHECK_UNWRITTEN)
        bounds.origin =
            emit_with_flag(e, bounds.origin, ORIGIN_SHADOWED,
                           emit_value(e, TYPE_PRED, "setp.ne.u64", "%s, 0", ROOT_FIELD(e, root, shadow)));
    return bounds;
}

static struct pointer_bounds bounds_of(struct emitter *e, const struct operand *operand,
                                       struct provenance provenance, unsigned size) {
    if (provenance.kind == PROVENANCE_STATIC)
        return root_bounds(e, provenance.root, size, provenance.is_generic);
    if (provenance.kind != PROVENANCE_TRACKED || !operand->reg) return no_bounds(e, size);
    const struct alias *alias = &e->aliases[operand->reg->index];
    struct pointer_bounds bounds = alias->name ? alias->bounds : own_bounds(e, operand->reg);
    bounds.start = emit_resized(e, bounds.start, operand->reg->size, size);
    return bounds;
}

static struct pointer_bounds operand_bounds(struct emitter *e, const struct operand *operand, unsigned size) {
    struct provenance provenance = provenance_of(e->origins, operand);
    return with_flags(e, provenance.root, bounds_of(e, operand, provenance, size));
}

struct pointer_bounds emit_access_bounds(struct emitter *e, const struct access *access) {
    return bounds_of(e, access->address, provenance_of_access(e->origins, access), address_size(access));
}

static struct pointer_bounds select_bounds(struct emitter *e, const char *condition, struct pointer_bounds a,
                                           struct pointer_bounds b, unsigned size) {
    const char *start = emit_value(e, type_of_size(size), FORMAT(e, "selp.b%u", size * 8), "%s, %s, %s",
                                   a.start, b.start, condition);
    const char *bytes = emit_value(e, TYPE_B64, "selp.b64", "%s, %s, %s", a.size, b.size, condition);
    return (struct pointer_bounds){
        start, bytes, emit_value(e, TYPE_B32, "selp.b32", "%s, %s, %s", a.origin, b.origin, condition)};
}

// Those of whichever term lies in a block, unless both or neither do.
static struct pointer_bounds bounds_of_sum(struct emitter *e, const struct derivation *sum, unsigned size) {
    if (size != 8) return no_bounds(e, size);
    struct pointer_bounds a = operand_bounds(e, &sum->sources[0], 8);
    struct pointer_bounds b = operand_bounds(e, &sum->sources[1], 8);
    const char *a_is_pointer = emit_value(e, TYPE_PRED, "setp.ne.u64", "%s, 0", a.start);
    const char *only_one = emit_value(e, TYPE_PRED, "setp.ne.xor.u64", "%s, 0, %s", b.start, a_is_pointer);
    struct pointer_bounds chosen = select_bounds(e, a_is_pointer, a, b, 8);
    return select_bounds(e, only_one, chosen, no_bounds(e, 8), 8);
}

// Converts the start as the statement converts the pointer.
static struct pointer_bounds converted_bounds(struct emitter *e, const struct statement *statement,
                                              const struct operand *source, unsigned size) {
    if (is_instruction(statement, "cvt")) return operand_bounds(e, source, size);
    struct pointer_bounds bounds = operand_bounds(e, source, size);
    const char *rank =
        is_instruction(statement, "mapa") ? FORMAT(e, ", %s", emit_operand(e, operand_at(statement, 2))) : "";
    bounds.start = emit_value(e, type_of_size(size), FORMAT(e, "%.*s", SLICE(statement->opcode)), "%s%s",
                              bounds.start, rank);
    return bounds;
}

static struct pointer_bounds load_bounds(struct emitter *e, const char *parameter) {
    const char *start = emit_value(e, TYPE_B64, "ld.param.b64", "[%s+%d]", parameter, START_OFFSET);
    const char *size = emit_value(e, TYPE_B64, "ld.param.b64", "[%s+%d]", parameter, SIZE_OFFSET);
    return (struct pointer_bounds){
        start, size, emit_value(e, TYPE_B32, "ld.param.b32", "[%s+%d]", parameter, ORIGIN_OFFSET)};
}

static bool takes_result_of_malloc(const struct statement *statement) {
    const struct variable *source = operand_at(statement, 1)->variable;
    return source && source->taker && slice_is(source->taker->symbol->name, "malloc");
}

static struct pointer_bounds look_up(struct emitter *e, const struct statement *statement,
                                     const struct reg *reg, bool is_guess) {
    e->looks_up_blocks = true;
    use_runtime(e, "cudaguard_look_up");
    int flags = (is_guess ? ORIGIN_INTERIOR : 0) | (takes_result_of_malloc(statement) ? ORIGIN_HEAP : 0);
    (void)fputs("\t{\n", e->out);
    emit(e, ".param .b64 $a0; st.param.b64 [$a0], %s; .param .b64 $a1; st.param.b64 [$a1], %s", LAUNCH,
         reg->name);
    emit(e, ".param .b32 $a2; st.param.b32 [$a2], %d; " TRACKED_PARAMETER, flags, "$r");
    emit(e, "call ($r), cudaguard_look_up, ($a0, $a1, $a2)");
    struct pointer_bounds bounds = load_bounds(e, "$r");
    (void)fputs("\t}\n", e->out);
    return bounds;
}

bool needs_look_up(const struct emitter *e, const struct statement *statement) {
    const struct reg *reg = result_register(statement);
    enum derivation_kind kind = derivation_of(e->origins, statement, 0).kind;
    return reg && is_tracked(e, reg) && (kind == DERIVED_LOADED || kind == DERIVED_GUESSED);
}

struct pointer_bounds emit_derived_bounds(struct emitter *e, const struct statement *statement,
                                          unsigned element) {
    const struct reg *reg = written_register(statement, element);
    struct derivation derivation = derivation_of(e->origins, statement, element);
    const struct operand *first = &derivation.sources[0];
    switch (derivation.kind) {
    case DERIVED_PARAMETER: {
        const struct root *root = parameter_root(e->origins, &derivation);
        return with_flags(e, root, root_bounds(e, root, 8, false));
    }
    case DERIVED_COPY:
        if (first->reg && first->reg->is_parameter && is_tracked(e, first->reg))
            return load_bounds(e, operand_at(statement, 1)->variable->name);
        return operand_bounds(e, first, reg->size);
    case DERIVED_CONVERTED: return converted_bounds(e, statement, first, reg->size);
    case DERIVED_SELECTED: {
        struct pointer_bounds a = operand_bounds(e, first, reg->size);
        struct pointer_bounds b = operand_bounds(e, &derivation.sources[1], reg->size);
        return select_bounds(e, emit_operand(e, operand_at(statement, 3)), a, b, reg->size);
    }
    case DERIVED_SUM: return bounds_of_sum(e, &derivation, reg->size);
    case DERIVED_LOADED:
    case DERIVED_GUESSED:
        if (reg->is_parameter || reg->size != 8) break;
        return look_up(e, statement, reg, derivation.kind == DERIVED_GUESSED);
    case DERIVED_NOTHING: break;
    }
    return no_bounds(e, reg->size);
}

void emit_bounds_update(struct emitter *e, const struct statement *statement) {
    for (unsigned element = 0, count = written_count(statement); element < count; element++) {
        const struct reg *reg = written_register(statement, element);
        if (!reg || !is_tracked(e, reg)) continue;
        struct pointer_bounds bounds = emit_derived_bounds(e, statement, element);
        if (reg->is_parameter) {
            const char *name = operand_at(statement, 0)->variable->name;
            emit(e, "st.param.b64 [%s+%d], %s", name, START_OFFSET, bounds.start);
            emit(e, "st.param.b64 [%s+%d], %s", name, SIZE_OFFSET, bounds.size);
            emit(e, "st.param.b32 [%s+%d], %s", name, ORIGIN_OFFSET, bounds.origin);
            continue;
        }
        const char *guard = guard_prefix(e, statement);
        struct pointer_bounds own = own_bounds(e, reg);
        emit(e, "%smov.b%u %s, %s", guard, reg->size * 8, own.start, bounds.start);
        emit(e, "%smov.b64 %s, %s", guard, own.size, bounds.size);
        emit(e, "%smov.b32 %s, %s", guard, own.origin, bounds.origin);
    }
}
