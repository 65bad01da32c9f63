#include "tool/ptx/bounds.h"

#include "tool/ptx/ahead.h"
#include "tool/ptx/counted_loop.h"
#include "tool/ptx/loop_test.h"
#include "tool/ptx/range_test.h"
#include "tool/ptx/region.h"
#include "tool/ptx/sinking.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/suspects.h"
#include "tool/ptx/tracking.h"

struct bounds_plan {
    struct region_finder *regions;
    struct loop_finder *loops;
    struct sinking *sinking;
};

const struct bounds_plan *plan_bounds(struct emitter *e) {
    struct bounds_plan *plan = POOL_NEW(e->pool, struct bounds_plan, 1);
    *plan = (struct bounds_plan){region_finder_for(e), loop_finder_for(e), plan_sinking(e)};
    return plan;
}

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
    const char *is_left_out = NULL;
    emit_line(e, statement->line);
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
        if (!needs_check(e, &accesses[i])) continue;
        struct access_operands operands = emit_access_operands(e, &accesses[i]);
        const char *is_wrong = emit_exact_check(e, &operands, !accesses[i].must_be_made);
        if (is_wrong) is_left_out = emit_either(e, is_left_out, is_wrong);
    }
    if (!is_left_out) {
        write_statement(writer, statement);
        return;
    }
    write_unless_left_out(writer, statement,
                          statement->is_in_loop ? emit_count_left_out(e, is_left_out) : is_left_out);
}

// The groups of one region, and the members that have no second version.
struct tests {
    struct groups groups;
    struct access_operands *collectives;
    size_t collective_count;
    const char *needs_slow_version; // A predicate from the passes, or NULL.
    const struct region *region;
    const char **guards; // Of its branches, by their place in it.
};

// NOLINTNEXTLINE(misc-no-recursion)
static const char *emit_path(struct emitter *e, const struct tests *tests, struct path *path) {
    if (!path || path->predicate) return path ? path->predicate : NULL;
    const char *from = emit_path(e, tests, path->from);
    if (!path->branch) return path->predicate = emit_either(e, from, emit_path(e, tests, path->other));
    const char *holds = tests->guards[path->branch - tests->region->first];
    if (path->is_taken == path->branch->guard_is_negated) holds = emit_not(e, holds);
    return path->predicate = emit_both(e, from, holds);
}

static void add_member(const struct body_writer *writer, struct tests *tests, const struct member *member) {
    struct emitter *e = writer->e;
    struct group *group = add_to_groups(e, &tests->groups, &member->access, &member->address, member->path);
    if (!group) return;
    if (member->path) group->happens = emit_both(e, group->happens, emit_path(e, tests, member->path));
    struct operand base = member->address;
    struct access at_base = member->access;
    base.value = 0;
    at_base.address = &base;
    const char *needs = emit_needs_slow_version(writer, &at_base);
    if (needs) tests->needs_slow_version = emit_either(e, tests->needs_slow_version, needs);
}

static struct tests gather_tests(const struct body_writer *writer, const struct region *region) {
    struct emitter *e = writer->e;
    struct tests tests = {.region = region,
                          .guards = POOL_NEW(e->pool, const char *, (size_t)(region->end - region->first))};
    const struct member *member = region->members;
    const struct member *end = member + region->member_count;
    for (const struct statement *statement = region->first; statement != region->end; statement++) {
        for (; member != end && member->access.statement == statement; member++) {
            add_member(writer, &tests, member);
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
    forget_aliases(e, region->first, region->end);
    return tests;
}

// Writes the statements from `first` up to `end` once more, so their labels have other names meanwhile. A
// branch to any other label leaves this version.
static void write_again(const struct body_writer *writer, const struct statement *first,
                        const struct statement *end,
                        void (*write)(const struct body_writer *, const struct statement *)) {
    struct emitter *e = writer->e;
    size_t count = (size_t)(end - first);
    const char **names = POOL_NEW(e->pool, const char *, count);
    for (size_t i = 0; i < count; i++) {
        if (!first[i].label) continue;
        names[i] = first[i].label->name;
        first[i].label->name = new_label(e);
    }
    for (size_t i = 0; i < count; i++) write(writer, &first[i]);
    for (size_t i = 0; i < count; i++)
        if (first[i].label) first[i].label->name = names[i];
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
    for (size_t i = 0; i < tests->collective_count; i++) emit_exact_check(e, &tests->collectives[i], false);
    write_again(writer, region->first, region->end_of_copy, write_with_exact_checks);
    emit(e, "bra %s", rejoin);
    e->is_in_slow_version = false;
    emit_to(e, hot);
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
    const char *fails = emit_range_tests(e, tests.groups, tests.needs_slow_version);
    if (fails) emit(e, "@%s bra %s", fails, slow);
    emit_group_footprints(e, tests.groups);
    write_quick_version(writer, region);
    if (fails) write_slow_version(writer, &tests, slow);

    for (const struct statement *statement = region->end_of_copy; statement != region->end; statement++)
        write_statement(writer, statement);
}

// Where the statement may repeat an access, a thread that has left out too many does not. It leaves the loop
// as the program would, if it can: any other way out can keep ptxas from bringing a warp together again. But
// it must not go on alone to a later collective instruction while others wait at one in the loop.
static void write_with_limit(const struct body_writer *writer, const struct statement *statement) {
    struct emitter *e = writer->e;
    const struct statement *start =
        is_instruction(statement, "brx") ? e->function->statements : branch_target(statement);
    if (start && start < statement && !e->keeps_threads &&
        start->accesses_before != statement->accesses_before) {
        bool may_go_on =
            start->collectives_before == statement->collectives_before && branch_target(statement);
        const struct statement *out = branch_target(statement - 1);
        const char *has_enough = emit_has_left_out_enough(e);
        if (may_go_on && statement->guard)
            e->made_if = emit_both(e, emit_guard(e, statement), emit_not(e, has_enough));
        else if (may_go_on && out && out > statement)
            emit(e, "@%s bra %s", has_enough, label_name(e, out->label));
        else
            emit_giving_up(e, has_enough);
    }
    write_statement(writer, statement);
    e->made_if = NULL;
}

// Writes the region that starts at `first`, or just that statement, and returns what follows.
static const struct statement *write_next(const struct body_writer *writer, const struct bounds_plan *plan,
                                          const struct statement *first) {
    // Sampled checks keep counts that depend on the order of statements.
    if (!makes_sampled_checks(writer->e) && put_off(plan->sinking, first)) return first + 1;
    struct region region = find_region(plan->regions, first);
    const struct statement *end = region.member_count > 0 ? region.end : first + 1;
    for (const struct statement *statement = first; statement != end; statement++)
        write_inputs(plan->sinking, writer, statement);
    if (region.member_count > 0)
        write_region(writer, &region);
    else
        write_with_limit(writer, first);
    return end;
}

static void write_counted_loop(const struct body_writer *writer, const struct bounds_plan *plan,
                               const struct counted_loop *loop) {
    struct emitter *e = writer->e;
    struct label *head = loop->first->label;
    const char *name = head->name;
    const char *done = new_label(e);
    emit_label(e, label_name(e, head));
    head->name = new_label(e);
    emit_loop_test(e, loop, label_name(e, head));
    write_again(writer, loop->first, loop->end, write_statement);
    emit(e, "bra %s", done);
    for (const struct statement *next = loop->first; next != loop->end;)
        next = write_next(writer, plan, next);
    emit_label(e, done);
    head->name = name;
}

void write_checked_body(const struct body_writer *writer, const struct bounds_plan *plan) {
    const struct emitter *e = writer->e;
    // Sampled checks are made in the slow versions of regions.
    bool needs_regions = makes_sampled_checks(e);
    const struct statement *end = e->function->statements + e->function->statement_count;
    for (const struct statement *next = e->function->statements; next != end && !e->obstacle;) {
        const struct counted_loop *loop = needs_regions ? NULL : find_counted_loop(plan->loops, next);
        if (loop) write_counted_loop(writer, plan, loop);
        next = loop ? loop->end : write_next(writer, plan, next);
    }
}
