#include "tool/ptx/provenance.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/worklist.h"

enum space root_space(const struct root *root) {
    if (root->described.kind == ROOT_LOCAL) return SPACE_LOCAL;
    return root->described.kind >= ROOT_SHARED ? SPACE_SHARED : SPACE_GLOBAL;
}

static enum root_kind kind_of_variable(const struct variable *variable) {
    if (variable->declared.space == SPACE_LOCAL) return ROOT_LOCAL;
    if (variable->declared.space == SPACE_SHARED)
        return variable->is_external ? ROOT_DYNAMIC_SHARED : ROOT_SHARED;
    return variable->is_redirected ? ROOT_VARIABLE : ROOT_PRIVATE_VARIABLE;
}

static size_t word_count(const struct variable *parameter) {
    return smaller(parameter->declared.size, MAX_PARAMETER_BYTES) / sizeof(uint64_t);
}

// The frame in which the statement takes an object's address, or NULL. NVVM puts all of a function's local
// objects in one array, and finds each with an add.u64 to the array's address. All other arithmetic is
// add.s64.
static const struct variable *frame_of_object(const struct statement *statement) {
    const struct operand *offset = operand_at(statement, 2);
    if (!slice_is(statement->opcode, "add.u64") || offset->kind != OPERAND_INTEGER) return NULL;
    const struct operand *base = operand_at(statement, 1);
    for (int steps = 0; steps < 2 && base->reg && only_write(base->reg); steps++) {
        if (!is_instruction(only_write(base->reg), "mov cvta")) return NULL;
        base = operand_at(only_write(base->reg), 1);
    }
    const struct variable *frame = base->variable;
    bool is_frame = frame && frame->declared.space == SPACE_LOCAL &&
                    slice_starts_with(frame->declared.name, "__local_depot");
    return is_frame && base->value == 0 && (uint64_t)offset->value < frame->declared.size ? frame : NULL;
}

// Each object reaches as far as the next one whose address is taken.
static void make_object_roots(struct origins *origins, const struct function *function) {
    enum { MOST_OBJECTS = 256 };
    struct root *objects[MOST_OBJECTS];
    size_t count = 0;
    FOR_EACH_STATEMENT (statement, function) {
        const struct variable *frame = frame_of_object(statement);
        uint64_t start = (uint64_t)operand_at(statement, 2)->value;
        size_t i = 0;
        while (frame && i < count && (objects[i]->variable != frame || objects[i]->start != start)) i++;
        if (!frame || i == MOST_OBJECTS) continue;
        if (i == count) {
            objects[count++] = POOL_NEW(origins->kernel->pool, struct root, 1);
            *objects[i] = *origins->variable_roots[frame->index];
            objects[i]->start = start;
            objects[i]->described.size -= start;
        }
        origins->object_roots[statement->index] = objects[i];
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            if (objects[j]->variable == objects[i]->variable && objects[j]->start > objects[i]->start)
                objects[i]->described.size =
                    smaller(objects[i]->described.size, objects[j]->start - objects[i]->start);
}

static void make_roots(struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    origins->variable_roots = POOL_NEW(kernel->pool, struct root *, kernel->variable_count);
    for (size_t i = 0; i < kernel->variable_count; i++) {
        const struct variable *variable = kernel->variables[i];
        const char *name = pool_format(kernel->pool, "%.*s", SLICE(variable->declared.name));
        origins->variable_roots[i] = POOL_NEW(kernel->pool, struct root, 1);
        *origins->variable_roots[i] = (struct root){
            {kind_of_variable(variable), .name = name, .size = variable->declared.size}, variable};
    }
    origins->object_roots = POOL_NEW(kernel->pool, struct root *, kernel->statement_count);
    for (size_t i = 0; i < kernel->function_count; i++) make_object_roots(origins, kernel->functions[i]);
    origins->parameter_roots = POOL_NEW(kernel->pool, struct root **, kernel->functions[0]->parameter_count);
}

struct root *parameter_root(const struct origins *origins, const struct derivation *derivation) {
    struct pool *pool = origins->kernel->pool;
    int parameter = derivation->parameter->kernel_parameter;
    struct root ***words = &origins->parameter_roots[parameter];
    if (!*words) *words = POOL_NEW(pool, struct root *, word_count(derivation->parameter));
    struct root **root = &(*words)[derivation->step / 8];
    if (*root) return *root;
    *root = POOL_NEW(pool, struct root, 1);
    (*root)->described =
        (struct ptx_root){ROOT_PARAMETER, 0, (uint32_t)parameter, (uint32_t)derivation->step};
    return *root;
}

static struct provenance moved(struct provenance provenance, bool is_constant, int64_t step) {
    provenance.has_offset &=
        is_constant && !__builtin_add_overflow(provenance.offset, step, &provenance.offset);
    return provenance;
}

struct provenance provenance_of(const struct origins *origins, const struct operand *operand) {
    if (operand->reg) return moved(origins->registers[operand->reg->index], true, operand->value);
    if (!operand->variable || operand->variable->declared.space == SPACE_PARAMETER)
        return (struct provenance){PROVENANCE_NONE};
    return (struct provenance){PROVENANCE_STATIC, origins->variable_roots[operand->variable->index],
                               .has_offset = true, .offset = operand->value};
}

struct provenance provenance_of_access(const struct origins *origins, const struct access *access) {
    struct provenance provenance = provenance_of(origins, access->address);
    bool fits = provenance.kind == PROVENANCE_TRACKED;
    if (provenance.kind == PROVENANCE_STATIC) {
        enum space space = root_space(provenance.root);
        provenance.is_generic |=
            access->address->variable && access->space == SPACE_GENERIC && is_window(space);
        fits = is_window(space) ? access->space == (provenance.is_generic ? SPACE_GENERIC : space)
                                : !is_window(access->space);
    }
    // Without mapa, the program may have put another block's rank into the address itself.
    if (provenance.root && is_window(access->space) && has_modifier(access->statement, "shared::cluster") &&
        !provenance.has_offset)
        fits = false;
    const struct reg *base = access->address->reg;
    if (base && base->size != 8 && !(base->size == 4 && is_window(access->space))) fits = false;
    return fits ? provenance : (struct provenance){PROVENANCE_NONE};
}

struct derivation derivation_of(const struct origins *origins, const struct statement *statement,
                                unsigned element) {
    const struct reg *reg = written_register(statement, element);
    if (reg && origins->registers[reg->index].is_searched) return (struct derivation){DERIVED_GUESSED};
    return derive(origins->classes, statement, element);
}

// Applies `step` to each register that is written, until it changes nothing.
static void propagate_forward(struct origins *origins, bool (*step)(struct origins *, const struct reg *,
                                                                    const struct statement *, unsigned)) {
    struct worklist list = worklist_full(origins->kernel);
    for (const struct statement *statement; (statement = worklist_take(&list));) {
        for (unsigned element = 0, count = written_count(statement); element < count; element++) {
            const struct reg *reg = written_register(statement, element);
            if (reg && step(origins, reg, statement, element)) worklist_add_all(&list, reg->reads);
        }
    }
}

static bool raise_class(struct origins *origins, const struct reg *reg, const struct statement *statement,
                        unsigned element) {
    struct derivation derivation = derive(origins->classes, statement, element);
    enum value_class class = derivation.class;
    if (derivation.kind == DERIVED_PARAMETER && parameter_root(origins, &derivation)->is_pointer)
        class = CLASS_POINTER;
    if (class <= origins->classes[reg->index]) return false;
    origins->classes[reg->index] = class;
    return true;
}

// A value that leads to an address or a cvta with only integers added is a pointer. So a stride in bytes that
// is added to it elsewhere is none, and nothing has to be decided at run time.
static void mark_used_as_pointer(struct origins *origins, const struct reg *reg) {
    enum { LONGEST_CHAIN = 8 };
    for (int steps = 0; steps < LONGEST_CHAIN && reg; steps++) {
        if (origins->classes[reg->index] != CLASS_POSSIBLE_POINTER) return;
        struct derivation derivation = {DERIVED_NOTHING};
        if (only_write(reg)) derivation = derive(origins->classes, only_write(reg), reg->writes->element);
        if (derivation.kind == DERIVED_PARAMETER) parameter_root(origins, &derivation)->is_pointer = true;
        if (derivation.kind != DERIVED_COPY) origins->classes[reg->index] = CLASS_POINTER;
        reg = derivation.kind == DERIVED_COPY ? derivation.sources[0].reg : NULL;
    }
}

static void find_classes(struct origins *origins) {
    propagate_forward(origins, raise_class);
    FOR_EACH_IN_KERNEL (statement, origins->kernel) {
        struct access accesses[MAX_ACCESSES];
        for (size_t i = statement_accesses(statement, accesses); i-- > 0;)
            if (!is_window(accesses[i].space)) mark_used_as_pointer(origins, accesses[i].address->reg);
        if (is_instruction(statement, "cvta")) mark_used_as_pointer(origins, operand_at(statement, 1)->reg);
    }
    propagate_forward(origins, raise_class);
}

static void mark_searched(struct origins *origins) {
    FOR_EACH_IN_KERNEL (statement, origins->kernel) {
        struct access accesses[MAX_ACCESSES];
        for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
            const struct reg *base = accesses[i].address->reg;
            if (!base || base->size != 8 || is_window(accesses[i].space)) continue;
            enum value_class class = origins->classes[base->index];
            origins->registers[base->index].is_searched = class == CLASS_INTEGER || is_mixed(class);
        }
    }
}

static struct provenance join(struct provenance a, struct provenance b) {
    if (a.kind == PROVENANCE_UNSET) return b;
    if (b.kind == PROVENANCE_UNSET) return a;
    a.is_displaced |= b.is_displaced;
    a.has_offset &= b.has_offset && a.offset == b.offset;
    if (a.kind == b.kind && a.root == b.root && a.is_generic == b.is_generic) return a;
    return (struct provenance){PROVENANCE_TRACKED, .is_displaced = a.is_displaced};
}

static struct provenance tracked(struct provenance provenance) {
    if (provenance.kind != PROVENANCE_STATIC) return provenance;
    return (struct provenance){PROVENANCE_TRACKED, .is_displaced = provenance.is_displaced};
}

static struct provenance converted(struct provenance source, const struct statement *statement) {
    if (source.kind != PROVENANCE_STATIC || is_instruction(statement, "cvt")) return source;
    if (is_instruction(statement, "mapa")) return tracked(source);
    bool to_generic = !has_modifier(statement, "to");
    if (instruction_space(statement) != root_space(source.root) || source.is_generic == to_generic)
        return (struct provenance){PROVENANCE_NONE};
    source.is_generic = to_generic;
    return source;
}

static struct provenance derived_provenance(const struct origins *origins, const struct statement *statement,
                                            const struct derivation *derivation) {
    struct provenance first = provenance_of(origins, &derivation->sources[0]);
    struct root *object = origins->object_roots[statement->index];
    if (object && first.kind == PROVENANCE_STATIC)
        return (struct provenance){PROVENANCE_STATIC, object, first.is_generic, .has_offset = true};
    switch (derivation->kind) {
    case DERIVED_NOTHING: return (struct provenance){PROVENANCE_NONE};
    case DERIVED_PARAMETER:
        return (struct provenance){PROVENANCE_STATIC, parameter_root(origins, derivation)};
    case DERIVED_COPY: return moved(first, derivation->has_step, derivation->step);
    case DERIVED_CONVERTED: return converted(first, statement);
    case DERIVED_SELECTED: return join(first, provenance_of(origins, &derivation->sources[1]));
    default: return (struct provenance){PROVENANCE_TRACKED};
    }
}

static bool widen_provenance(struct origins *origins, const struct reg *reg,
                             const struct statement *statement, unsigned element) {
    struct derivation derivation = derivation_of(origins, statement, element);
    struct provenance value = derived_provenance(origins, statement, &derivation);
    if (value.kind == PROVENANCE_UNSET) return false;
    value.is_displaced |= derivation.displaces;
    // Only the function that owns a frame can name it.
    if (reg->is_parameter && value.root && root_space(value.root) == SPACE_LOCAL) value = tracked(value);

    struct provenance *known = &origins->registers[reg->index];
    struct provenance before = *known;
    *known = join(before, value);
    known->is_searched = before.is_searched;
    return known->kind != before.kind || known->has_offset != before.has_offset ||
           known->is_displaced != before.is_displaced;
}

// Notes what is done with the value of `operand`, and lists the statements that made it if that is news.
static void note_use(struct origins *origins, struct worklist *list, const struct operand *operand,
                     unsigned uses, bool is_needed) {
    struct root *root = operand->variable ? provenance_of(origins, operand).root : NULL;
    if (root) root->described.uses |= uses;
    if (!operand->reg) return;
    struct provenance *known = &origins->registers[operand->reg->index];
    if ((uses & ~known->uses) || (is_needed && !known->is_needed))
        worklist_add_all(list, operand->reg->writes);
    known->uses |= uses;
    known->is_needed |= is_needed;
}

static void note_inputs(struct origins *origins, struct worklist *list, const struct statement *statement,
                        unsigned uses) {
    for (size_t i = statement->has_result; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        for (size_t j = 0; operand->kind != OPERAND_ADDRESS && j < operand->token_count; j++) {
            struct operand part = {.reg = operand->tokens[j].reg, .variable = operand->tokens[j].variable};
            if (class_of(origins->classes, &part) != CLASS_INTEGER)
                note_use(origins, list, &part, uses, false);
        }
    }
}

static void note_direct_uses(struct origins *origins, struct worklist *list,
                             const struct statement *statement) {
    static const unsigned use_of_action[] = {
        [SITE_READ] = USE_READ, [SITE_WRITE] = USE_WRITE, [SITE_ATOMIC] = USE_ATOMIC};
    struct access accesses[MAX_ACCESSES];
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
        const struct access *access = &accesses[i];
        struct provenance provenance = provenance_of_access(origins, access);
        if (is_window(access->space) && provenance.kind == PROVENANCE_NONE) continue;
        unsigned uses = access->is_strong ? USE_ATOMIC : use_of_action[access->action];
        note_use(origins, list, access->address, uses, provenance.kind != PROVENANCE_NONE);
    }
    if (is_instruction(statement, "st atom") && !(written_count(statement) && !statement->has_result))
        note_inputs(origins, list, statement, USE_ESCAPE);
}

static void pass_uses_back(struct origins *origins, struct worklist *list, const struct statement *statement,
                           unsigned element) {
    const struct reg *reg = written_register(statement, element);
    if (!reg) return;
    struct provenance result = origins->registers[reg->index];
    struct derivation derivation = derivation_of(origins, statement, element);
    if (derivation.kind == DERIVED_PARAMETER)
        parameter_root(origins, &derivation)->described.uses |= result.uses;
    if (derivation.kind == DERIVED_LOADED || derivation.kind == DERIVED_GUESSED)
        origins->other_uses |= result.uses & ~(unsigned)USE_ESCAPE;
    if (derivation.kind == DERIVED_GUESSED || is_mixed(derivation.class))
        note_inputs(origins, list, statement, result.uses);
    else
        FOR_EACH_ITEM (source, derivation.sources)
            note_use(origins, list, source, result.uses, result.is_needed);
}

static void propagate_uses(struct origins *origins) {
    struct worklist list = worklist_empty(origins->kernel);
    FOR_EACH_IN_KERNEL (statement, origins->kernel) note_direct_uses(origins, &list, statement);
    for (const struct statement *statement; (statement = worklist_take(&list));)
        for (unsigned element = written_count(statement); element-- > 0;)
            pass_uses_back(origins, &list, statement, element);
}

static void list_root(struct origins *origins, struct root *root) {
    root->index = origins->root_count;
    *POOL_APPEND(origins->kernel->pool, origins->roots, origins->root_count) = root;
    origins->given_root_count += is_given(root);
}

static void list_roots(struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    const struct function *entry = kernel->functions[0];
    for (size_t i = 0; i < entry->parameter_count; i++) {
        struct root **words = origins->parameter_roots[i];
        for (size_t j = 0; words && j < word_count(entry->parameters[i]); j++)
            if (words[j] && words[j]->described.uses) list_root(origins, words[j]);
    }
    for (size_t i = 0; i < kernel->variable_count; i++)
        if (is_given(origins->variable_roots[i])) list_root(origins, origins->variable_roots[i]);
    for (size_t i = 0; i < kernel->variable_count; i++)
        if (!is_given(origins->variable_roots[i])) list_root(origins, origins->variable_roots[i]);
    // An object is listed at its first mention. Its frame is listed by now, so its index will not be 0.
    for (size_t i = 0; i < kernel->statement_count; i++)
        if (origins->object_roots[i] && origins->object_roots[i]->index == 0)
            list_root(origins, origins->object_roots[i]);
}

struct origins *find_origins(const struct kernel *kernel) {
    struct origins *origins = POOL_NEW(kernel->pool, struct origins, 1);
    origins->kernel = kernel;
    origins->classes = POOL_NEW(kernel->pool, enum value_class, kernel->register_count);
    origins->registers = POOL_NEW(kernel->pool, struct provenance, kernel->register_count);
    make_roots(origins);
    find_classes(origins);
    mark_searched(origins);
    propagate_forward(origins, widen_provenance);
    propagate_uses(origins);
    list_roots(origins);
    return origins;
}
