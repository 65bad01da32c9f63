#include "tool/ptx/region.h"

#include "tool/ptx/footprints.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"

enum { MAX_MEMBERS = 128, MAX_STATEMENTS = 2048, LONGEST_CHAIN = 8, LARGEST_OFFSET = 1 << 30 };

struct region_finder {
    struct emitter *e;
    size_t serial; // Of the region in hand. A register has one of these properties if its entry equals this.
    size_t *is_late; // It is written in the region by something that cannot be computed ahead.
    size_t *is_wanted;
};

struct region_finder *region_finder_for(struct emitter *e) {
    struct region_finder *finder = POOL_NEW(e->pool, struct region_finder, 1);
    *finder = (struct region_finder){e, 0, POOL_NEW(e->pool, size_t, e->kernel->register_count),
                                     POOL_NEW(e->pool, size_t, e->kernel->register_count)};
    return finder;
}

bool needs_check(const struct emitter *e, const struct access *access) {
    struct provenance provenance = provenance_of_access(e->origins, access);
    if (provenance.kind == PROVENANCE_NONE || !has_known_extent(access)) return false;
    if (!provenance.has_offset || access->size_operand) return true;
    // A variable's size is known, but its accesses still go into its footprint.
    if (has_footprint(e, access)) return true;
    return provenance.offset < 0 ||
           (uint64_t)provenance.offset + access->size > provenance.root->described.size ||
           ((uint64_t)provenance.offset + provenance.root->start) % larger(access->alignment, 1) != 0;
}

// `base` holds at `use` what it held at `sum`, which adds a constant to it.
static bool is_unchanged(const struct reg *base, const struct statement *sum, const struct statement *use) {
    const struct statement *write = only_write(base);
    if (write && write->block == sum->block && write->index < sum->index) return true;
    if (sum->block != use->block || sum->index > use->index) return false;
    size_t count = 0;
    for (const struct reference *other = base->writes; other; other = other->next)
        if (++count > LONGEST_CHAIN ||
            (other->statement->index >= sum->index && other->statement->index < use->index))
            return false;
    return true;
}

static struct operand earliest_address(const struct emitter *e, const struct access *access) {
    struct operand address = *access->address;
    for (int steps = 0; steps < LONGEST_CHAIN && address.reg && only_write(address.reg); steps++) {
        const struct statement *sum = only_write(address.reg);
        struct derivation derivation = derivation_of(e->origins, sum, 0);
        struct reg *base = derivation.sources[0].reg;
        if (derivation.kind != DERIVED_COPY || !derivation.has_step || e->origins->object_roots[sum->index] ||
            !base || base->is_parameter || base->size != address.reg->size ||
            derivation.step < -LARGEST_OFFSET || derivation.step > LARGEST_OFFSET ||
            !is_unchanged(base, sum, access->statement))
            break;
        address.reg = base;
        address.value = (int64_t)((uint64_t)address.value + (uint64_t)derivation.step);
    }
    return address;
}

static bool is_late(const struct region_finder *finder, const struct reg *reg) {
    return reg && finder->is_late[reg->index] == finder->serial;
}

// Special registers other than these, such as %clock, differ from one reading to the next.
static bool is_steady(const struct token *token) {
    return !slice_starts_with(token->text, "%") ||
           slice_among((struct slice){token->text.at, token->text.length - smaller(token->text.length, 2)},
                       "%tid %ntid %ctaid %nctaid") ||
           slice_is(token->text, "%laneid");
}

static bool can_compute_ahead(const struct region_finder *finder, const struct statement *statement) {
    const struct reg *result = result_register(statement);
    bool is_predicate = slice_is(instruction_type(statement), "pred");
    if (!result || statement->guard || result->size == 1 || result->size > 8 ||
        has_modifier(statement, "cc f16 f32 f64") || !(has_integer_type(statement) || is_predicate) ||
        needs_look_up(finder->e, statement))
        return false;
    bool reads_parameter = is_instruction(statement, "ld") &&
                           instruction_space(statement) == SPACE_PARAMETER &&
                           statement->function == finder->e->kernel->functions[0];
    if (!reads_parameter &&
        !is_instruction(statement, "add sub mul mad mov cvt cvta shl shr and or xor not neg min max "
                                   "abs selp setp bfe bfi prmt lop3 mul24 mad24 div rem"))
        return false;
    for (size_t i = 1; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        for (size_t j = 0; j < operand->token_count; j++)
            if (is_late(finder, operand->tokens[j].reg) || !is_steady(&operand->tokens[j])) return false;
    }
    return true;
}

enum { INPUT_COUNT = 4 };

static void list_inputs(const struct member *member, const struct reg *inputs[INPUT_COUNT]) {
    const struct access *access = &member->access;
    inputs[0] = member->address.reg;
    inputs[1] = access->statement->guard;
    inputs[2] = access->size_operand ? access->size_operand->reg : NULL;
    inputs[3] = access->skipped_if ? access->skipped_if->reg : NULL;
}

// Adds the statement's accesses to the region. False if one of them cannot be checked at its start.
static bool add_members(struct region_finder *finder, struct region *region,
                        const struct statement *statement, bool is_past_collective) {
    struct access accesses[MAX_ACCESSES];
    struct member members[MAX_ACCESSES];
    size_t count = 0;
    for (size_t i = 0, all = statement_accesses(statement, accesses); i < all; i++) {
        if (!needs_check(finder->e, &accesses[i])) continue;
        members[count] = (struct member){accesses[i], earliest_address(finder->e, &accesses[i])};
        const struct reg *inputs[INPUT_COUNT];
        list_inputs(&members[count++], inputs);
        FOR_EACH_ITEM (input, inputs)
            if (is_late(finder, *input)) return false;
    }
    if (count == 0) return true;
    if (is_past_collective && !is_collective(statement)) return false;
    for (size_t i = 0; i < count; i++)
        *POOL_APPEND(finder->e->pool, region->members, region->member_count) = members[i];
    region->end = statement + 1;
    if (!is_collective(statement)) region->end_of_copy = statement + 1;
    return true;
}

static void want(struct region_finder *finder, const struct reg *reg) {
    if (reg) finder->is_wanted[reg->index] = finder->serial;
}

// Goes backwards from each member to the statements that its address depends on.
static void choose_statements(struct region_finder *finder, struct region *region) {
    region->is_computed_ahead = POOL_NEW(finder->e->pool, bool, (size_t)(region->end - region->first));
    size_t members = region->member_count;
    for (const struct statement *statement = region->end; statement-- != region->first;) {
        const struct reg *result = result_register(statement);
        if (result && finder->is_wanted[result->index] == finder->serial) {
            finder->is_wanted[result->index] = 0;
            region->is_computed_ahead[statement - region->first] = true;
            for (size_t i = 1; i < statement->operand_count; i++)
                for (size_t j = 0; j < statement->operands[i].token_count; j++)
                    want(finder, statement->operands[i].tokens[j].reg);
        }
        for (; members > 0 && region->members[members - 1].access.statement == statement; members--) {
            const struct reg *inputs[INPUT_COUNT];
            list_inputs(&region->members[members - 1], inputs);
            FOR_EACH_ITEM (input, inputs) want(finder, *input);
        }
    }
}

struct region find_region(struct region_finder *finder, const struct statement *first) {
    struct region region = {first, first, first};
    const struct function *function = first->function;
    size_t room = smaller(function->statement_count - (size_t)(first - function->statements), MAX_STATEMENTS);
    bool is_past_collective = false;
    finder->serial++;
    for (const struct statement *statement = first; statement != first + room; statement++) {
        if (statement->kind != STATEMENT_INSTRUCTION || is_branch(statement) ||
            is_instruction(statement, "call") || region.member_count >= MAX_MEMBERS ||
            !add_members(finder, &region, statement, is_past_collective) || region.member_count == 0)
            break;
        is_past_collective |= is_collective(statement);
        size_t lateness = can_compute_ahead(finder, statement) ? 0 : finder->serial;
        for (unsigned element = written_count(statement); element-- > 0;) {
            const struct reg *reg = written_register(statement, element);
            if (reg) finder->is_late[reg->index] = lateness;
        }
    }
    if (region.member_count > 0) choose_statements(finder, &region);
    return region;
}
