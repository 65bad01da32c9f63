#include "tool/ptx/bounds.h"

#include "tool/ptx/device/access_kind.h"
#include "tool/ptx/footprints.h"
#include "tool/ptx/region.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"

#include <inttypes.h>

enum { WIDEST_GROUP = 1 << 24 };

// Accesses at fixed distances from one base, which happen together.
struct group {
    struct access access;   // The first of them.
    struct operand address; // Its value is the lowest offset.
    int64_t end;
    uint32_t alignment;
    int64_t aligned_offset; // Of an access with that alignment.
    const char *base_name, *guard_name;

    // The operands that its test uses. They stay valid when aliases change.
    const char *base, *length, *happens, *offset;
    struct pointer_bounds bounds;
};

// What the runtime needs to judge one access.
struct question {
    struct access access;
    const char *address, *length, *happens;
    struct pointer_bounds bounds;
};

static struct question prepare_question(struct emitter *e, const struct access *access) {
    struct question question = {*access};
    question.address = emit_address(e, access);
    question.length = emit_length(e, access);
    question.happens = emit_happens(e, access);
    question.bounds = emit_access_bounds(e, access);
    return question;
}

static uint32_t kind_of(const struct emitter *e, const struct access *access) {
    uint32_t kind = access->alignment & ACCESS_ALIGNMENT;
    if (access->action == SITE_READ) kind |= ACCESS_READS;
    if (!access->is_strong && (e->checks & CHECK_FOOTPRINTS)) kind |= ACCESS_HAS_FOOTPRINT;
    if (access->must_be_made) kind |= ACCESS_MUST_BE_MADE;
    if (provenance_of_access(e->origins, access).is_displaced) kind |= ACCESS_DISPLACED;
    if (access->space == SPACE_SHARED) kind |= ACCESS_SHARED;
    return access->space == SPACE_LOCAL ? kind | ACCESS_LOCAL : kind;
}

// Returns a predicate that is true if the access is to be left out.
static const char *ask(struct emitter *e, const struct question *question) {
    const struct access *access = &question->access;
    unsigned size = address_size(access);
    const char *length = question->happens ? emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s",
                                                        question->length, question->happens)
                                           : question->length;
    const char *address = emit_resized(e, question->address, size, 8);
    const char *start = emit_resized(e, question->bounds.start, size, 8);
    uint32_t site = site_for_access(e, access, "bounds") << ACCESS_SITE_SHIFT | kind_of(e, access);
    emit(e, "mov.b32 %s, %s", REPORTED,
         CALL(e, NULL, "cudaguard_check", address, start, question->bounds.size, question->bounds.origin,
              length, FORMAT(e, "%u", site), REPORTED));
    const char *verdict = emit_value(e, TYPE_B32, "and.b32", "%s, %d", REPORTED, LEAVE_OUT);
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", verdict);
}

static const char *emit_either(struct emitter *e, const char *first, const char *second) {
    return first ? emit_value(e, TYPE_PRED, "or.pred", "%s, %s", first, second) : second;
}

static void write_with_questions(const struct body_writer *writer, const struct statement *statement) {
    struct emitter *e = writer->e;
    struct access accesses[MAX_ACCESSES];
    const char *is_bad = NULL;
    emit_line(e, statement->line);
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
        if (!needs_check(e, &accesses[i])) continue;
        struct question question = prepare_question(e, &accesses[i]);
        is_bad = emit_either(e, is_bad, ask(e, &question));
    }
    if (!is_bad) {
        write_statement(writer, statement);
        return;
    }
    const char *left_out = new_label(e);
    const char *done = new_label(e);
    emit(e, "@%s bra %s", is_bad, left_out);
    write_statement(writer, statement);
    emit(e, "bra %s", done);
    emit_label(e, left_out);
    write_left_out(writer, statement);
    emit_label(e, done);
}

static void compute_ahead(struct emitter *e, const struct statement *statement) {
    static const enum value_type types[] = {[0] = TYPE_PRED, [2] = TYPE_B16, [4] = TYPE_B32, [8] = TYPE_B64};
    const struct reg *result = result_register(statement);
    struct alias alias = {new_register(e, types[result->size])};
    emit_instruction(e, statement, NULL, alias.name);
    if (is_tracked(e, result)) alias.bounds = emit_derived_bounds(e, statement, 0);
    e->aliases[result->index] = alias;
}

// The groups of one region, and the members that have no second version to ask about them.
struct tests {
    struct group *groups;
    struct question *questions;
    size_t group_count, question_count;
};

static bool can_join(const struct group *group, const struct group *single) {
    const struct access *a = &group->access;
    const struct access *b = &single->access;
    int64_t distance = (int64_t)((uint64_t)single->address.value - (uint64_t)group->aligned_offset);
    return group->base_name == single->base_name && group->guard_name == single->guard_name &&
           a->statement->guard_is_negated == b->statement->guard_is_negated && a->space == b->space &&
           a->action == b->action && a->is_strong == b->is_strong && !a->size_operand && !b->size_operand &&
           !a->skipped_if && !b->skipped_if && distance > -WIDEST_GROUP && distance < WIDEST_GROUP &&
           distance % (int64_t)smaller(group->alignment, single->alignment) == 0;
}

static void add_to_groups(struct emitter *e, struct tests *tests, const struct member *member) {
    const struct operand *address = &member->address;
    const struct reg *guard = member->access.statement->guard;
    struct group single = {member->access,
                           *address,
                           (int64_t)((uint64_t)address->value + member->access.size),
                           (uint32_t)larger(member->access.alignment, 1),
                           address->value,
                           address->reg ? register_name(e, address->reg) : address->variable->name,
                           guard ? register_name(e, guard) : NULL};
    for (size_t i = 0; i < tests->group_count; i++) {
        struct group *group = &tests->groups[i];
        if (!can_join(group, &single)) continue;
        if (address->value < group->address.value) group->address.value = address->value;
        if (single.end > group->end) group->end = single.end;
        if (single.alignment > group->alignment) {
            group->alignment = single.alignment;
            group->aligned_offset = address->value;
        }
        return;
    }
    struct operand base = *address;
    struct access at_base = member->access;
    base.value = 0;
    at_base.address = &base;
    single.base = emit_address(e, &at_base);
    single.length = member->access.size_operand ? emit_length(e, &at_base) : NULL;
    single.happens = emit_happens(e, &at_base);
    single.bounds = emit_access_bounds(e, &at_base);
    *POOL_APPEND(e->pool, tests->groups, tests->group_count) = single;
}

static struct tests gather_tests(struct emitter *e, const struct region *region) {
    struct tests tests = {0};
    const struct member *member = region->members;
    const struct member *end = member + region->member_count;
    for (const struct statement *statement = region->first; statement != region->end; statement++) {
        for (; member != end && member->access.statement == statement; member++) {
            add_to_groups(e, &tests, member);
            if (statement < region->end_of_copy) continue;
            struct access access = member->access;
            access.address = &member->address;
            *POOL_APPEND(e->pool, tests.questions, tests.question_count) = prepare_question(e, &access);
        }
        if (region->is_computed_ahead[statement - region->first]) compute_ahead(e, statement);
    }
    for (const struct statement *statement = region->first; statement != region->end; statement++)
        if (result_register(statement)) e->aliases[result_register(statement)->index] = (struct alias){0};
    return tests;
}

// Returns a predicate that is true if some of the group lies outside its bounds.
static const char *emit_range_test(struct emitter *e, struct group *group) {
    unsigned size = address_size(&group->access);
    enum value_type type = size == 8 ? TYPE_B64 : TYPE_B32;
#define SIZED(opcode) FORMAT(e, "%s%u", opcode, size * 8)
    if (!group->length)
        group->length = FORMAT(e, "%" PRIu64, (uint64_t)group->end - (uint64_t)group->address.value);
    const char *length = group->access.size_operand ? emit_resized(e, group->length, 4, size) : group->length;
    // Arranged so that only the last subtraction and the comparison depend on the address.
    const char *start =
        emit_value(e, type, SIZED("sub.s"), "%s, %" PRId64, group->bounds.start, group->address.value);
    const char *slack = emit_value(e, type, SIZED("sub.s"), "%s, 1", length);
    const char *limit =
        emit_value(e, type, SIZED("max.u"), "%s, %s", emit_resized(e, group->bounds.size, 8, size), slack);
    limit = emit_value(e, type, SIZED("sub.s"), "%s, %s", limit, slack);
    const char *offset = emit_value(e, type, SIZED("sub.s"), "%s, %s", group->base, start);
    group->offset = emit_resized(e, offset, size, 4);
    return emit_value(e, TYPE_PRED, SIZED("setp.ge.u"), "%s, %s", offset, limit);
#undef SIZED
}

static const char *emit_misaligned(struct emitter *e, const char *low_bits, uint32_t alignment) {
    low_bits = emit_value(e, TYPE_B32, "and.b32", "%s, %u", low_bits, alignment - 1);
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", low_bits);
}

// Returns a predicate that is true if any test fails.
static const char *emit_tests(struct emitter *e, const struct tests *tests) {
    const char *fails = NULL;
    const char *low_bits[ACCESS_ALIGNMENT + 1] = {0}; // Of all addresses with each alignment.
    for (size_t i = 0; i < tests->group_count; i++) {
        struct group *group = &tests->groups[i];
        const char *is_bad = emit_range_test(e, group);
        const char *bits = emit_resized(e, group->base, address_size(&group->access), 4);
        uint32_t excess = (uint32_t)group->aligned_offset % group->alignment;
        if (excess) bits = emit_value(e, TYPE_B32, "add.s32", "%s, %u", bits, excess);
        const char **all_bits = &low_bits[group->alignment & ACCESS_ALIGNMENT];
        if (group->happens) {
            is_bad = emit_either(e, is_bad, emit_misaligned(e, bits, group->alignment));
            is_bad = emit_value(e, TYPE_PRED, "and.pred", "%s, %s", is_bad, group->happens);
        } else {
            *all_bits = *all_bits ? emit_value(e, TYPE_B32, "or.b32", "%s, %s", *all_bits, bits) : bits;
        }
        fails = emit_either(e, fails, is_bad);
    }
    for (uint32_t alignment = 2; alignment < COUNT_OF(low_bits); alignment *= 2)
        if (low_bits[alignment])
            fails = emit_either(e, fails, emit_misaligned(e, low_bits[alignment], alignment));
    return fails;
}

static void write_region(const struct body_writer *writer, const struct region *region) {
    struct emitter *e = writer->e;
    const char *slow = new_label(e);
    const char *rejoin = new_label(e);
    emit_line(e, region->first->line);
    struct tests tests = gather_tests(e, region);
    emit(e, "@%s bra %s", emit_tests(e, &tests), slow);
    for (size_t i = 0; i < tests.group_count; i++) {
        const struct group *group = &tests.groups[i];
        emit_footprint(e, &group->access, group->bounds.origin, group->offset, group->length, group->happens);
    }
    for (const struct statement *statement = region->first; statement != region->end_of_copy; statement++)
        write_statement(writer, statement);
    emit_label(e, rejoin);

    FILE *hot = emit_to(e, e->slow);
    emit_label(e, slow);
    emit_line(e, region->first->line);
    for (size_t i = 0; i < tests.question_count; i++) ask(e, &tests.questions[i]);
    for (const struct statement *statement = region->first; statement != region->end_of_copy; statement++)
        write_with_questions(writer, statement);
    emit(e, "bra %s", rejoin);
    emit_to(e, hot);

    for (const struct statement *statement = region->end_of_copy; statement != region->end; statement++)
        write_statement(writer, statement);
}

void write_checked_body(const struct body_writer *writer, struct region_finder *finder) {
    const struct function *function = writer->e->function;
    for (size_t i = 0; i < function->statement_count;) {
        struct region region = find_region(finder, &function->statements[i]);
        if (region.member_count == 0) {
            write_statement(writer, &function->statements[i++]);
        } else {
            write_region(writer, &region);
            i += (size_t)(region.end - region.first);
        }
    }
}
