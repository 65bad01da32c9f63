#include "tool/ptx/bounds.h"

#include "tool/ptx/device/suspect.h"
#include "tool/ptx/footprints.h"
#include "tool/ptx/region.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/suspects.h"
#include "tool/ptx/tracking.h"

#include <inttypes.h>

enum { WIDEST_GROUP = 1 << 24, FEWEST_READS_OF_TABLE = 3 };

// Accesses at fixed distances from one base, which happen together.
struct group {
    struct access access;   // The first of them.
    struct operand address; // Its value is the lowest offset.
    int64_t end;
    uint32_t alignment;
    int64_t aligned_offset; // Of an access with that alignment.
    const char *base_name, *guard_name;
    struct path *path;
    bool is_inside;      // Surely, so that it has only a footprint.
    size_t merged_count; // Of other groups, whose test it has taken over.

    // The operands that its test uses. They stay valid when aliases change.
    const char *base, *length, *happens, *needs_slow_version;
    struct pointer_bounds bounds;
};

// The address without its constant offset.
static const char *emit_base(struct emitter *e, const struct access *access) {
    struct operand base = *access->address;
    struct access at_base = *access;
    base.value = 0;
    at_base.address = &base;
    return emit_address(e, &at_base);
}

static struct access_operands emit_access_operands(struct emitter *e, const struct access *access) {
    struct access_operands operands = {*access};
    const char *base = emit_base(e, access);
    if (e->is_in_slow_version) base = emit_opaque(e, base, address_size(access));
    operands.address = emit_sum(e, base, address_size(access), access->address->value);
    operands.length = emit_length(e, access);
    operands.happens = emit_happens(e, access);
    operands.bounds = emit_access_bounds(e, access);
    return operands;
}

static void write_with_exact_checks(const struct body_writer *writer, const struct statement *statement) {
    struct emitter *e = writer->e;
    struct access accesses[MAX_ACCESSES];
    const char *left_out = NULL;
    emit_line(e, statement->line);
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
        if (!needs_check(e, &accesses[i])) continue;
        if (!left_out && !accesses[i].must_be_made) left_out = new_label(e);
        struct access_operands operands = emit_access_operands(e, &accesses[i]);
        emit_exact_check(e, &operands, left_out);
    }
    write_statement(writer, statement);
    if (!left_out) return;
    const char *done = new_label(e);
    emit(e, "bra %s", done);
    emit_label(e, left_out);
    if (statement->is_in_loop) emit_count_left_out(e);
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

// The groups of one region, and the members that have no second version.
struct tests {
    struct group *groups;
    struct access_operands *collectives;
    size_t group_count, collective_count;
    const struct region *region;
    const char **guards; // Of its branches, by their place in it.
};

static bool happen_together(const struct group *first, const struct group *second) {
    const struct access *a = &first->access;
    const struct access *b = &second->access;
    return first->path == second->path && first->guard_name == second->guard_name &&
           a->statement->guard_is_negated == b->statement->guard_is_negated && !a->skipped_if &&
           !b->skipped_if && a->lane_count == b->lane_count;
}

static bool can_be_one_range(const struct group *first, const struct group *second) {
    const struct access *a = &first->access;
    const struct access *b = &second->access;
    int64_t distance = (int64_t)((uint64_t)second->aligned_offset - (uint64_t)first->aligned_offset);
    return first->base_name == second->base_name && a->space == b->space && fixed_length(a) &&
           fixed_length(b) && distance > -WIDEST_GROUP && distance < WIDEST_GROUP &&
           distance % (int64_t)smaller(first->alignment, second->alignment) == 0;
}

static void widen(struct group *group, const struct group *other) {
    if (other->address.value < group->address.value) group->address.value = other->address.value;
    if (other->end > group->end) group->end = other->end;
    group->is_inside &= other->is_inside;
    if (other->alignment <= group->alignment) return;
    group->alignment = other->alignment;
    group->aligned_offset = other->aligned_offset;
}

static bool can_join(const struct group *group, const struct group *single) {
    const struct access *a = &group->access;
    const struct access *b = &single->access;
    if (!can_be_one_range(group, single)) return false;
    // Global accesses of each kind have a footprint of their own.
    if (!is_window(a->space))
        return a->action == b->action && a->is_strong == b->is_strong && happen_together(group, single);
    bool is_covered = !group->happens && single->address.value >= group->address.value &&
                      single->end <= group->end && single->alignment <= group->alignment;
    return is_covered || happen_together(group, single);
}

// NOLINTNEXTLINE(misc-no-recursion)
static const char *emit_path(struct emitter *e, const struct tests *tests, struct path *path) {
    if (!path || path->predicate) return path ? path->predicate : NULL;
    const char *from = emit_path(e, tests, path->from);
    if (!path->branch) return path->predicate = emit_either(e, from, emit_path(e, tests, path->other));
    const char *holds = tests->guards[path->branch - tests->region->first];
    if (path->is_taken == path->branch->guard_is_negated)
        holds = emit_value(e, TYPE_PRED, "not.pred", "%s", holds);
    return path->predicate = emit_both(e, from, holds);
}

static void add_to_groups(const struct body_writer *writer, struct tests *tests,
                          const struct member *member) {
    struct emitter *e = writer->e;
    const struct operand *address = &member->address;
    const struct reg *guard = member->access.statement->guard;
    struct group single = {member->access,
                           *address,
                           (int64_t)((uint64_t)address->value + fixed_length(&member->access)),
                           (uint32_t)larger(member->access.alignment, 1),
                           address->value,
                           address->reg ? register_name(e, address->reg) : address->variable->name,
                           guard ? register_name(e, guard) : NULL,
                           member->path,
                           is_surely_inside(e, &member->access) &&
                               provenance_of(e->origins, address).has_offset};
    for (size_t i = 0; i < tests->group_count; i++) {
        struct group *group = &tests->groups[i];
        if (!can_join(group, &single)) continue;
        widen(group, &single);
        return;
    }
    struct operand base = *address;
    struct access at_base = member->access;
    base.value = 0;
    at_base.address = &base;
    single.base = emit_address(e, &at_base);
    single.length = fixed_length(&at_base) ? NULL : emit_length(e, &at_base);
    single.happens = emit_happens(e, &at_base);
    if (member->path) single.happens = emit_both(e, single.happens, emit_path(e, tests, member->path));
    single.bounds = emit_access_bounds(e, &at_base);
    single.needs_slow_version = emit_needs_slow_version(writer, &at_base);
    *POOL_APPEND(e->pool, tests->groups, tests->group_count) = single;
}

static struct tests gather_tests(const struct body_writer *writer, const struct region *region) {
    struct emitter *e = writer->e;
    struct tests tests = {.region = region,
                          .guards = POOL_NEW(e->pool, const char *, (size_t)(region->end - region->first))};
    const struct member *member = region->members;
    const struct member *end = member + region->member_count;
    for (const struct statement *statement = region->first; statement != region->end; statement++) {
        for (; member != end && member->access.statement == statement; member++) {
            add_to_groups(writer, &tests, member);
            if (statement < region->end_of_copy) continue;
            struct access access = member->access;
            access.address = &member->address;
            *POOL_APPEND(e->pool, tests.collectives, tests.collective_count) =
                emit_access_operands(e, &access);
        }
        if (!region->is_computed_ahead[statement - region->first]) continue;
        if (is_branch(statement))
            tests.guards[statement - region->first] = register_name(e, statement->guard);
        else
            compute_ahead(e, statement);
    }
    for (const struct statement *statement = region->first; statement != region->end; statement++)
        if (result_register(statement)) e->aliases[result_register(statement)->index] = (struct alias){0};
    return tests;
}

// How far the group's base, plus `step`, lies from the start of its bounds.
static const char *emit_offset(struct emitter *e, const struct group *group, int64_t step) {
    unsigned width = address_size(&group->access);
    // The constant goes to the start, which seldom changes in a loop.
    const char *start = emit_sum(e, group->bounds.start, width, (int64_t)(0 - (uint64_t)step));
    return emit_value(e, type_of_size(width), width == 8 ? "sub.s64" : "sub.s32", "%s, %s", group->base,
                      start);
}

// One aligned access cannot lie across an aligned start.
static bool rests_on_aligned_start(const struct group *group) {
    return !is_window(group->access.space) &&
           (uint64_t)group->end - (uint64_t)group->address.value == group->alignment &&
           group->access.size == group->alignment;
}

// This compares with the size as it stands in the parameters, so that no limit has to be worked out and kept.
// The test for a range that lies across the start also fails at each multiple of 4 GiB, which only costs
// time.
static const char *emit_last_byte_test(struct emitter *e, const struct group *group) {
    int64_t reach = (int64_t)((uint64_t)group->end - (uint64_t)group->address.value - 1);
    const char *last = emit_offset(e, group, (int64_t)((uint64_t)group->end - 1));

    const char *is_past = emit_value(e, TYPE_PRED, "setp.ge.u64", "%s, %s", last, group->bounds.size);
    if (rests_on_aligned_start(group)) return is_past;
    return emit_value(e, TYPE_PRED, "setp.lt.or.u32", "%s, %" PRId64 ", %s", emit_resized(e, last, 8, 4),
                      reach, is_past);
}

static const char *length_of(struct emitter *e, const struct group *group) {
    return group->length ? group->length
                         : FORMAT(e, "%" PRIu64, (uint64_t)group->end - (uint64_t)group->address.value);
}

// Returns a predicate that is true if some of the group lies outside its bounds.
static const char *emit_range_test(struct emitter *e, const struct group *group) {
    unsigned width = address_size(&group->access);
    if (width == 8 && fixed_length(&group->access)) return emit_last_byte_test(e, group);
    const char *offset = emit_offset(e, group, group->address.value);
    return emit_is_outside(e, offset, emit_resized(e, length_of(e, group), 4, width),
                           emit_resized(e, group->bounds.size, 8, width), width);
}

static const char *emit_group_low_bits(struct emitter *e, const struct group *group) {
    struct operand address = group->address;
    struct access access = group->access;
    address.value = group->aligned_offset;
    access.address = &address;
    access.alignment = group->alignment;
    const char *bits = emit_low_bits(
        e, &access, emit_sum(e, group->base, address_size(&access), address.value % group->alignment));
    if (!bits || !rests_on_aligned_start(group)) return bits;
    return emit_value(e, TYPE_B32, "or.b32", "%s, %s", bits, emit_resized(e, group->bounds.start, 8, 4));
}

// Global accesses from one base share a test whatever their conditions. It fails for nothing only at the ends
// of a block, which few threads reach. In a shared array, some thread of every block would.
static struct group *merge_groups(struct emitter *e, const struct tests *tests, size_t *count) {
    struct group *merged = POOL_NEW(e->pool, struct group, tests->group_count);
    for (const struct group *group = tests->groups; group != tests->groups + tests->group_count; group++) {
        if (group->is_inside) continue;
        struct group *other = is_window(group->access.space) ? merged + *count : merged;
        while (other != merged + *count && !can_be_one_range(other, group)) other++;
        if (other == merged + *count) {
            merged[(*count)++] = *group;
            continue;
        }
        widen(other, group);
        // A pointer may be NULL where it is not used, but a table is always there.
        const struct root *root = provenance_of_access(e->origins, &group->access).root;
        bool is_table = root && root->variable && ++other->merged_count >= FEWEST_READS_OF_TABLE;
        other->happens = other->happens && group->happens && !is_table
                             ? emit_either(e, other->happens, group->happens)
                             : NULL;
    }
    return merged;
}

// Returns a predicate that is true if any test fails, or NULL if none can.
static const char *emit_tests(struct emitter *e, const struct tests *tests) {
    const char *fails = NULL;
    const char *low_bits[ACCESS_ALIGNMENT + 1] = {0}; // Of all addresses with each alignment.
    for (size_t i = 0; i < tests->group_count; i++)
        if (tests->groups[i].needs_slow_version)
            fails = emit_either(e, fails, tests->groups[i].needs_slow_version);
    size_t count = 0;
    const struct group *merged = merge_groups(e, tests, &count);
    for (const struct group *group = merged; group != merged + count; group++) {
        const char *is_bad = emit_range_test(e, group);
        const char *bits = emit_group_low_bits(e, group);
        const char **all_bits = &low_bits[group->alignment & ACCESS_ALIGNMENT];
        if (bits && group->happens)
            is_bad = emit_either(e, is_bad, emit_is_misaligned(e, bits, group->alignment));
        else if (bits)
            *all_bits = *all_bits ? emit_value(e, TYPE_B32, "or.b32", "%s, %s", *all_bits, bits) : bits;
        fails = emit_either(e, fails, emit_both(e, group->happens, is_bad));
    }
    for (uint32_t alignment = 2; alignment < COUNT_OF(low_bits); alignment *= 2)
        if (low_bits[alignment])
            fails = emit_either(e, fails, emit_is_misaligned(e, low_bits[alignment], alignment));
    return fails;
}

// The region's labels have other names meanwhile. A branch to any other label rejoins the quick version.
static void write_exact_statements(const struct body_writer *writer, const struct region *region) {
    struct emitter *e = writer->e;
    size_t count = (size_t)(region->end_of_copy - region->first);
    const char **names = POOL_NEW(e->pool, const char *, count);
    for (size_t i = 0; i < count; i++) {
        struct label *label = region->first[i].label;
        if (!label) continue;
        names[i] = label->name;
        label->name = new_label(e);
    }
    for (size_t i = 0; i < count; i++) write_with_exact_checks(writer, &region->first[i]);
    for (size_t i = 0; i < count; i++)
        if (region->first[i].label) region->first[i].label->name = names[i];
}

// Out of line. It comes back to where the caller is.
static void write_slow_version(const struct body_writer *writer, const struct tests *tests,
                               const char *label) {
    struct emitter *e = writer->e;
    const struct region *region = tests->region;
    const char *rejoin = new_label(e);
    emit_label(e, rejoin);
    FILE *hot = emit_to(e, e->slow);
    e->is_in_slow_version = true;
    emit_label(e, label);
    emit_line(e, region->first->line);
    if (region->first->is_in_loop) emit_limit_on_left_out(e);
    for (size_t i = 0; i < tests->collective_count; i++) emit_exact_check(e, &tests->collectives[i], NULL);
    write_exact_statements(writer, region);
    emit(e, "bra %s", rejoin);
    e->is_in_slow_version = false;
    emit_to(e, hot);
}

static void emit_group_footprint(struct emitter *e, const struct group *group) {
    if (!has_footprint(e, &group->access)) return;
    const char *offset = emit_resized(e, emit_offset(e, group, group->address.value), 8, 4);
    emit_footprint(e, &group->access, group->bounds.origin, offset, length_of(e, group), group->happens);
}

// ptxas turns a branch into guards only if nothing else leads to its target, as the slow version would. So
// the quick version's branches to the region's end get a label of their own.
static void write_quick_version(const struct body_writer *writer, const struct region *region) {
    struct emitter *e = writer->e;
    struct label *end = region->branch_to_end ? region->end->label : NULL;
    const char *name = end ? end->name : NULL;
    if (end) end->name = new_label(e);
    for (const struct statement *statement = region->first; statement != region->end_of_copy; statement++)
        write_statement(writer, statement);
    if (!end) return;
    emit_label(e, emit_operand(e, operand_at(region->branch_to_end, 0)));
    emit_lasting_instruction(e);
    end->name = name;
}

static void write_region(const struct body_writer *writer, const struct region *region) {
    struct emitter *e = writer->e;
    const char *slow = new_label(e);
    emit_line(e, region->first->line);
    struct tests tests = gather_tests(writer, region);
    const char *fails = emit_tests(e, &tests);
    if (fails) emit(e, "@%s bra %s", fails, slow);
    for (size_t i = 0; i < tests.group_count; i++) emit_group_footprint(e, &tests.groups[i]);
    write_quick_version(writer, region);
    if (fails) write_slow_version(writer, &tests, slow);

    for (const struct statement *statement = region->end_of_copy; statement != region->end; statement++)
        write_statement(writer, statement);
}

void write_checked_body(const struct body_writer *writer, struct region_finder *finder) {
    const struct function *function = writer->e->function;
    for (size_t i = 0; i < function->statement_count && !writer->e->obstacle;) {
        struct region region = find_region(finder, &function->statements[i]);
        if (region.member_count == 0) {
            write_statement(writer, &function->statements[i++]);
        } else {
            write_region(writer, &region);
            i += (size_t)(region.end - region.first);
        }
    }
}
