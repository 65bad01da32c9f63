#include "tool/ptx/region.h"

#include "tool/ptx/ahead.h"
#include "tool/ptx/alignment.h"
#include "tool/ptx/footprints.h"
#include "tool/ptx/intervals.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"

enum { MAX_MEMBERS = 128, MAX_STATEMENTS = 2048 };
// The base of each address is held in registers from the test until its access. One that carries its own
// bounds takes as many as three others.
enum { MAX_BASES = 12, TRACKED_BASE_WEIGHT = 3 };
// A region takes in branches over so many statements, which ptxas turns into guards. Every thread pays for
// the tests of what they skip.
enum { LONGEST_SKIP = 24 };

// The branches to a label from the region with this serial.
struct label_uses {
    size_t serial, count;
    struct path *path; // That leads there.
    const struct statement *branch;
};

struct region_finder {
    struct emitter *e;
    struct label_uses *labels; // By the index of the label's statement.
    size_t serial; // Of the region in hand. A register has one of these properties if its entry equals this.
    size_t *is_late; // It is written in the region by something that cannot be computed ahead.
    size_t *is_wanted;
};

// How far the search for a region's end has come.
struct progress {
    struct path *path;
    size_t open_branches;                 // Whose targets lie ahead.
    const struct statement *first_branch; // The one at which the oldest of those began, or NULL.
    bool is_unreachable;                  // After a branch with no guard.
    bool is_inexact;                      // `path` leaves out a guard that cannot be computed ahead.
    bool is_past_collective, is_past_branch;
};

struct region_finder *region_finder_for(struct emitter *e) {
    const struct kernel *kernel = e->kernel;
    struct region_finder *finder = POOL_NEW(e->pool, struct region_finder, 1);
    *finder = (struct region_finder){e, POOL_NEW(e->pool, struct label_uses, kernel->statement_count), 0,
                                     POOL_NEW(e->pool, size_t, kernel->register_count),
                                     POOL_NEW(e->pool, size_t, kernel->register_count)};
    return finder;
}

bool is_surely_inside(const struct emitter *e, const struct access *access) {
    struct provenance provenance = provenance_of_access(e->origins, access);
    const struct root *root = provenance.root;
    if (!root || !root->variable || !fixed_length(access)) return false;
    struct interval offsets = {true, provenance.offset, provenance.offset};
    bool is_aligned = ((uint64_t)provenance.offset + root->start) % larger(access->alignment, 1) == 0;
    if (!provenance.has_offset) {
        // Sampled checks cost less in the slow version of a region.
        if (makes_sampled_checks(e)) return false;
        offsets = offsets_of(e->intervals, access->address);
        is_aligned = is_always_aligned(e->alignments, access);
    }
    return is_aligned && offsets.is_known && offsets.low >= 0 &&
           (uint64_t)offsets.high + fixed_length(access) <= root->described.size;
}

bool needs_check(const struct emitter *e, const struct access *access) {
    return provenance_of_access(e->origins, access).kind != PROVENANCE_NONE &&
           (has_known_extent(access) || access->span) &&
           (!is_surely_inside(e, access) || has_footprint(e, access));
}

static bool is_late(const struct region_finder *finder, const struct reg *reg) {
    return reg && finder->is_late[reg->index] == finder->serial;
}

static bool has_late_input(const struct region_finder *finder, const struct statement *statement) {
    for (size_t i = 1; i < statement->operand_count; i++)
        for (size_t j = 0; j < statement->operands[i].token_count; j++)
            if (is_late(finder, statement->operands[i].tokens[j].reg)) return true;
    return false;
}

enum { INPUT_COUNT = 5 };

static void list_inputs(const struct member *member, const struct reg *inputs[INPUT_COUNT]) {
    const struct access *access = &member->access;
    inputs[0] = member->address.reg;
    inputs[1] = access->statement->guard;
    inputs[2] = access->size_operand ? access->size_operand->reg : NULL;
    inputs[3] = access->skipped_if ? access->skipped_if->reg : NULL;
    inputs[4] = access->stride ? access->stride->reg : NULL;
}

static bool has_base(const struct region *region, const struct operand *address) {
    for (size_t i = 0; i < region->member_count; i++)
        if (region->members[i].address.reg == address->reg) return true;
    return false;
}

static size_t weight_of_base(const struct emitter *e, const struct reg *base) {
    return base && is_tracked(e, base) ? TRACKED_BASE_WEIGHT : 1;
}

// Adds the statement's accesses to the region. False if one of them cannot be checked at its start.
static bool add_members(struct region_finder *finder, struct region *region,
                        const struct statement *statement, const struct progress *progress) {
    struct access accesses[MAX_ACCESSES];
    struct member members[MAX_ACCESSES];
    size_t count = 0;
    for (size_t i = 0, all = statement_accesses(statement, accesses); i < all; i++) {
        if (!needs_check(finder->e, &accesses[i])) continue;
        // A needless test only costs time, but a footprint must be exact.
        if (progress->is_inexact && !is_window(accesses[i].space)) return false;
        members[count] =
            (struct member){accesses[i], earliest_address(finder->e, &accesses[i]), progress->path};
        const struct reg *inputs[INPUT_COUNT];
        list_inputs(&members[count++], inputs);
        FOR_EACH_ITEM (input, inputs)
            if (is_late(finder, *input)) return false;
    }
    if (count == 0) return true;
    if (progress->is_past_collective && !is_collective(statement)) return false;
    size_t base_count = region->base_count;
    for (size_t i = 0; i < count; i++)
        if (!has_base(region, &members[i].address))
            base_count += weight_of_base(finder->e, members[i].address.reg);
    if (base_count > MAX_BASES) return false;
    region->base_count = base_count;
    for (size_t i = 0; i < count; i++)
        *POOL_APPEND(finder->e->pool, region->members, region->member_count) = members[i];
    region->end = statement + 1;
    region->branch_to_end = NULL;
    if (!is_collective(statement)) region->end_of_copy = statement + 1;
    return true;
}

static void want(struct region_finder *finder, const struct reg *reg) {
    if (reg) finder->is_wanted[reg->index] = finder->serial;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void mark_branches(struct region *region, struct path *path) {
    for (; path && !path->is_needed; path = path->from) {
        path->is_needed = true;
        if (path->branch) region->is_computed_ahead[path->branch - region->first] = true;
        mark_branches(region, path->other);
    }
}

// Goes backwards from each member to the statements that its address depends on.
static void choose_statements(struct region_finder *finder, struct region *region) {
    region->is_computed_ahead = POOL_NEW(finder->e->pool, bool, (size_t)(region->end - region->first));
    for (size_t i = 0; i < region->member_count; i++) mark_branches(region, region->members[i].path);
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
        if (is_branch(statement) && region->is_computed_ahead[statement - region->first])
            want(finder, statement->guard);
        for (; members > 0 && region->members[members - 1].access.statement == statement; members--) {
            const struct reg *inputs[INPUT_COUNT];
            list_inputs(&region->members[members - 1], inputs);
            FOR_EACH_ITEM (input, inputs) want(finder, *input);
        }
    }
}

static struct path *new_path(struct region_finder *finder, struct path path) {
    struct path *kept = POOL_NEW(finder->e->pool, struct path, 1);
    *kept = path;
    return kept;
}

static struct path *either_path(struct region_finder *finder, struct path *a, struct path *b) {
    if (!a || !b) return NULL;
    return a == b ? a : new_path(finder, (struct path){a, b});
}

static bool pass_branch(struct region_finder *finder, struct progress *progress,
                        const struct statement *branch) {
    const struct statement *target = branch_target(branch);
    if (!target || target->kind != STATEMENT_LABEL || target < branch || target - branch > LONGEST_SKIP ||
        progress->is_past_collective)
        return false;
    struct path *taken = progress->path;
    if (is_late(finder, branch->guard)) {
        progress->is_inexact = true;
    } else if (branch->guard) {
        taken = new_path(finder, (struct path){progress->path, NULL, branch, true});
        progress->path = new_path(finder, (struct path){progress->path, NULL, branch, false});
    }
    struct label_uses *uses = &finder->labels[target->index];
    if (uses->serial != finder->serial) *uses = (struct label_uses){finder->serial, 0, taken, branch};
    uses->count++;
    uses->path = either_path(finder, uses->path, taken);
    if (progress->open_branches++ == 0) progress->first_branch = branch;
    progress->is_unreachable = !branch->guard;
    progress->is_past_branch = true;
    return true;
}

static void set_lateness(struct region_finder *finder, const struct statement *statement, bool is_late) {
    for (unsigned element = written_count(statement); element-- > 0;) {
        const struct reg *reg = written_register(statement, element);
        if (reg) finder->is_late[reg->index] = is_late ? finder->serial : 0;
    }
}

// False if a thread can come to the label from outside the region.
static bool pass_label(struct region_finder *finder, struct progress *progress,
                       const struct statement *label) {
    const struct label_uses *uses = &finder->labels[label->index];
    if (label->label->use_count == 0) return !progress->is_unreachable;
    if (uses->serial != finder->serial || uses->count != label->label->use_count) return false;
    // What has been written since a branch may not have been, for a thread that is here.
    for (const struct statement *other = progress->first_branch; other != label; other++)
        set_lateness(finder, other, true);
    progress->path = progress->is_unreachable ? uses->path : either_path(finder, progress->path, uses->path);
    progress->is_unreachable = false;
    progress->open_branches -= uses->count;
    if (progress->open_branches == 0) *progress = (struct progress){.is_past_branch = true};
    return true;
}

static bool pass_statement(struct region_finder *finder, struct region *region, struct progress *progress,
                           const struct statement *statement) {
    if (statement->kind == STATEMENT_LABEL) {
        // Rejoining before the label would keep ptxas from turning the branch into guards.
        bool follows_member = progress->first_branch && region->end > progress->first_branch;
        if (follows_member && finder->labels[statement->index].serial == finder->serial) {
            region->end = region->end_of_copy = statement;
            region->branch_to_end = finder->labels[statement->index].branch;
        }
        return pass_label(finder, progress, statement);
    }
    if (statement->kind != STATEMENT_INSTRUCTION || progress->is_unreachable ||
        is_instruction(statement, "call"))
        return false;
    if (is_branch(statement)) return pass_branch(finder, progress, statement);
    if ((is_collective(statement) && progress->is_past_branch) ||
        !add_members(finder, region, statement, progress))
        return false;
    progress->is_past_collective |= is_collective(statement);
    set_lateness(finder, statement,
                 !can_compute_ahead(finder->e, statement) || has_late_input(finder, statement) ||
                     (progress->open_branches && may_fault_ahead(statement)));
    return true;
}

struct region find_region(struct region_finder *finder, const struct statement *first) {
    struct region region = {first, first, first};
    const struct function *function = first->function;
    size_t room = smaller(function->statement_count - (size_t)(first - function->statements), MAX_STATEMENTS);
    struct progress progress = {0};
    finder->serial++;
    for (size_t i = 0; i < room && region.member_count < MAX_MEMBERS; i++)
        if (!pass_statement(finder, &region, &progress, first + i) ||
            (region.member_count == 0 && (progress.open_branches == 0 || i > LONGEST_SKIP)))
            break;
    if (region.member_count > 0) choose_statements(finder, &region);
    return region;
}
