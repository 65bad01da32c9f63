#include "tool/ptx/counted_loop.h"

#include "tool/ptx/ahead.h"
#include "tool/ptx/footprints.h"
#include "tool/ptx/region.h"
#include "tool/ptx/statement.h"

enum { MAX_STATEMENTS = 2048, MAX_MEMBERS = 128 };
// A loop that an unrolled one leaves its last iterations to has a count with no more bits than this.
enum { LARGEST_REMAINDER = 3 };

// What a register holds at some point of an iteration.
struct value {
    enum motion motion;
    const struct reg *base; // It is what this held at the iteration's start plus something fixed, or NULL.
    bool has_offset;        // That something is the constant `offset`.
    int64_t offset;
};

// The branches to a label from inside the loop.
struct label_uses {
    size_t serial, count;
    size_t first_write; // Those from this one on may be skipped by one of them.
};

struct loop_finder {
    struct emitter *e;
    size_t serial;   // Of the walk in hand.
    size_t *serials; // By reg.index. A register is written in the loop if its entry equals `serial`.
    struct value *values;
    struct label_uses *labels; // By the index of the label's statement.
    const struct reg **writes; // So far in the iteration.
    size_t write_count;
};

struct loop_finder *loop_finder_for(struct emitter *e) {
    struct loop_finder *finder = POOL_NEW(e->pool, struct loop_finder, 1);
    *finder = (struct loop_finder){e,
                                   0,
                                   POOL_NEW(e->pool, size_t, e->kernel->register_count),
                                   POOL_NEW(e->pool, struct value, e->kernel->register_count),
                                   POOL_NEW(e->pool, struct label_uses, e->kernel->statement_count),
                                   POOL_NEW(e->pool, const struct reg *, MAX_STATEMENTS)};
    return finder;
}

static struct value value_of(const struct loop_finder *finder, const struct reg *reg) {
    bool is_written = reg && finder->serials[reg->index] == finder->serial;
    return is_written ? finder->values[reg->index] : (struct value){MOTION_FIXED};
}

static enum motion motion_of(const struct loop_finder *finder, const struct operand *operand) {
    if (operand->kind == OPERAND_REGISTER) return value_of(finder, operand->reg).motion;
    for (size_t i = 0; i < operand->token_count; i++)
        if (value_of(finder, operand->tokens[i].reg).motion != MOTION_FIXED) return MOTION_UNKNOWN;
    return MOTION_FIXED;
}

static struct value moved(struct value value, const struct operand *step, bool is_subtracted) {
    uint64_t amount = is_subtracted ? 0 - (uint64_t)step->value : (uint64_t)step->value;
    value.has_offset &= step->kind == OPERAND_INTEGER;
    value.offset = (int64_t)((uint64_t)value.offset + amount);
    return value;
}

// `moving` has a bit for each of the statement's sources that is linear. The others are fixed.
static bool stays_linear(const struct statement *statement, unsigned moving) {
    // Of a wide product, only the first factor is watched for wrapping.
    if (is_instruction(statement, "mul mad"))
        return !(moving & 2) || (!(moving & 1) && !has_modifier(statement, "wide"));
    if (is_instruction(statement, "cvt"))
        return moving == 1 && operand_at(statement, 1)->reg->size == type_size(instruction_type(statement)) &&
               has_modifier(statement, "s64 u64") && has_modifier(statement, "s32 u32");
    return is_instruction(statement, "add sub neg not cvta") ||
           (is_instruction(statement, "shl") && moving == 1);
}

static struct value result_of(const struct loop_finder *finder, const struct statement *statement) {
    const struct value unknown = {MOTION_UNKNOWN};
    if (!can_compute_ahead(finder->e, statement)) return unknown;
    unsigned moving = 0;
    for (size_t i = 1; i < statement->operand_count; i++) {
        enum motion motion = motion_of(finder, &statement->operands[i]);
        if (motion == MOTION_UNKNOWN || (motion == MOTION_LINEAR && i > 3)) return unknown;
        if (motion == MOTION_LINEAR) moving |= 1U << (i - 1);
    }
    if (!moving) return (struct value){MOTION_FIXED};
    if (result_register(statement)->size < 4 || has_modifier(statement, "hi sat")) return unknown;

    const struct operand *a = operand_at(statement, 1);
    const struct operand *b = operand_at(statement, 2);
    if (is_instruction(statement, "mov")) return value_of(finder, a->reg);
    if (is_instruction(statement, "add sub") && moving == 1)
        return moved(value_of(finder, a->reg), b, is_instruction(statement, "sub"));
    if (is_instruction(statement, "add") && moving == 2) return moved(value_of(finder, b->reg), a, false);
    return stays_linear(statement, moving) ? (struct value){MOTION_LINEAR} : unknown;
}

const struct operand *widened_operand(const struct counted_loop *loop, const struct statement *statement) {
    const struct operand *source = operand_at(statement, 1);
    bool widens = loop->motions[statement - loop->first] == MOTION_LINEAR && source->reg &&
                  source->reg->size == 4 && result_register(statement)->size == 8;
    return widens ? source : NULL;
}

static void set_value(struct loop_finder *finder, const struct reg *reg, struct value value) {
    finder->serials[reg->index] = finder->serial;
    finder->values[reg->index] = value;
}

// Follows one statement of an iteration, and returns the motion of its result.
static enum motion pass_statement(struct loop_finder *finder, const struct statement *statement,
                                  bool may_be_skipped) {
    const struct statement *target = branch_target(statement);
    if (target) {
        struct label_uses *uses = &finder->labels[target->index];
        if (uses->serial != finder->serial)
            *uses = (struct label_uses){finder->serial, 0, finder->write_count};
        uses->count++;
    }
    const struct label_uses *uses = &finder->labels[statement->index];
    while (uses->serial == finder->serial && finder->write_count > uses->first_write)
        set_value(finder, finder->writes[--finder->write_count], (struct value){MOTION_UNKNOWN});

    struct value value = result_of(finder, statement);
    if (may_be_skipped && may_fault_ahead(statement)) value = (struct value){MOTION_UNKNOWN};
    for (unsigned element = written_count(statement); element-- > 0;)
        if (written_register(statement, element))
            set_value(finder, written_register(statement, element), value);
    if (value.motion != MOTION_UNKNOWN) finder->writes[finder->write_count++] = result_register(statement);
    return value.motion;
}

// Begins an iteration. Registers that the loop writes are unknown, or else each is its own base.
static void start_walk(struct loop_finder *finder, const struct counted_loop *loop, bool are_bases) {
    finder->serial++;
    finder->write_count = 0;
    for (const struct statement *statement = loop->first; statement != loop->end; statement++) {
        for (unsigned element = written_count(statement); element-- > 0;) {
            const struct reg *reg = written_register(statement, element);
            if (reg)
                set_value(finder, reg,
                          are_bases ? (struct value){MOTION_LINEAR, reg, true} : (struct value){0});
        }
    }
}

static void find_inductions(struct loop_finder *finder, struct counted_loop *loop) {
    start_walk(finder, loop, true);
    for (const struct statement *statement = loop->first; statement != loop->end; statement++)
        pass_statement(finder, statement, true);
    for (size_t i = 0; i < finder->write_count; i++) {
        const struct reg *reg = finder->writes[i];
        struct value *value = &finder->values[reg->index];
        if (value->base != reg) continue;
        *POOL_APPEND(finder->e->pool, loop->inductions, loop->induction_count) = (struct induction){
            reg, value->has_offset, reg->size == 4 ? (int32_t)value->offset : value->offset};
        value->base = NULL;
    }
}

// Whether the count starts at, or runs up to, the low bits of some number.
static bool is_remainder(const struct reg *reg) {
    for (int steps = 0; reg && steps < 3; steps++) {
        const struct reference *first = reg->writes;
        for (int count = 0; first && first->next && count < 2; count++) first = first->next;
        if (!first) return false;
        const struct operand *mask = operand_at(first->statement, 2);
        if (is_instruction(first->statement, "and"))
            return mask->kind == OPERAND_INTEGER && (uint64_t)mask->value <= LARGEST_REMAINDER;
        reg = is_instruction(first->statement, "mov neg cvt") ? operand_at(first->statement, 1)->reg : NULL;
    }
    return false;
}

static bool read_comparison(const struct loop_finder *finder, struct counted_loop *loop) {
    const struct statement *setp = loop->comparison;
    if (!is_instruction(setp, "setp") || !has_integer_type(setp) || setp->operand_count != 3 ||
        !result_register(setp))
        return false;
    loop->counter = motion_of(finder, operand_at(setp, 1)) == MOTION_LINEAR ? 1 : 2;
    const struct reg *base = value_of(finder, operand_at(setp, loop->counter)->reg).base;
    const struct operand *limit = operand_at(setp, 3 - loop->counter);
    if (!base || motion_of(finder, limit) != MOTION_FIXED || is_remainder(base) || is_remainder(limit->reg))
        return false;
    for (size_t i = 0; i < loop->induction_count; i++)
        if (loop->inductions[i].reg == base) loop->counted = loop->inductions[i];

    if (has_modifier(setp, "eq ne")) {
        loop->counts_up = loop->counted.step > 0;
        return loop->counted.has_step && has_modifier(setp, "ne") == loop->repeats_if;
    }
    loop->counts_up = (has_modifier(setp, "lt le lo ls") == loop->repeats_if) == (loop->counter == 1);
    loop->includes_limit = has_modifier(setp, "le ge ls hs") == loop->repeats_if;
    return true;
}

// Counts the statement's accesses that need a check. False if the test before the loop cannot cover one.
static bool count_members(const struct loop_finder *finder, const struct statement *statement,
                          bool may_be_skipped, size_t *count) {
    const struct emitter *e = finder->e;
    struct access accesses[MAX_ACCESSES];
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
        const struct access *access = &accesses[i];
        if (!needs_check(e, access)) continue;
        // A needless test only costs time, but a footprint must be exact.
        bool is_inexact = may_be_skipped || statement->guard || access->skipped_if;
        if (!fixed_length(access) || (is_inexact && has_footprint(e, access)) ||
            value_of(finder, earliest_address(e, access).reg).motion == MOTION_UNKNOWN)
            return false;
        ++*count;
    }
    return true;
}

static bool find_motions(struct loop_finder *finder, struct counted_loop *loop, bool has_other_exit) {
    start_walk(finder, loop, false);
    for (size_t i = 0; i < loop->induction_count; i++)
        set_value(finder, loop->inductions[i].reg,
                  (struct value){MOTION_LINEAR, loop->inductions[i].reg, true});
    loop->motions = POOL_NEW(finder->e->pool, enum motion, (size_t)(loop->end - loop->first));
    const struct statement *farthest = loop->first; // Of the targets so far.
    size_t member_count = 0;
    for (const struct statement *statement = loop->first; statement != loop->end; statement++) {
        const struct label_uses *uses = &finder->labels[statement->index];
        size_t inner_uses = uses->serial == finder->serial ? uses->count : 0;
        bool may_be_skipped = has_other_exit || farthest > statement;
        if ((statement->label && statement != loop->first && statement->label->use_count != inner_uses) ||
            (statement == loop->comparison && !read_comparison(finder, loop)) ||
            !count_members(finder, statement, may_be_skipped, &member_count))
            return false;
        loop->motions[statement - loop->first] = pass_statement(finder, statement, may_be_skipped);
        if (branch_target(statement) > farthest) farthest = branch_target(statement);
    }
    return member_count > 0 && member_count <= MAX_MEMBERS;
}

// Threads that take different versions of the loop could not meet at a collective instruction.
static bool has_plain_body(const struct counted_loop *loop, const struct statement *decision,
                           bool *has_other_exit) {
    for (const struct statement *statement = loop->first + 1; statement != decision; statement++) {
        const struct statement *target = branch_target(statement);
        if (starts_loop(statement) || is_collective(statement) || is_instruction(statement, "call brx") ||
            target == loop->first || (target > decision && target < loop->end))
            return false;
        if (is_branch(statement) && (!target || target < loop->first || target >= loop->end))
            *has_other_exit = true;
    }
    return true;
}

const struct counted_loop *find_counted_loop(struct loop_finder *finder, const struct statement *first) {
    if (first->kind != STATEMENT_LABEL || !starts_loop(first)) return NULL;
    const struct statement *back = first->label->last_use;
    // It ends with "@p bra first", or with "@p bra out; bra first".
    const struct statement *decision = back->guard ? back : back - 1;
    const struct statement *out = branch_target(decision);
    if (back - first >= MAX_STATEMENTS || branch_target(back) != first || !decision->guard || !out ||
        (decision != back && out >= first && out <= back))
        return NULL;
    struct counted_loop loop = {first, back + 1, .comparison = only_write(decision->guard),
                                .repeats_if = (decision == back) != decision->guard_is_negated};
    bool has_other_exit = false;
    if (!loop.comparison || loop.comparison->block != decision->block ||
        !has_plain_body(&loop, decision, &has_other_exit))
        return NULL;
    find_inductions(finder, &loop);
    if (!find_motions(finder, &loop, has_other_exit)) return NULL;
    struct counted_loop *found = POOL_NEW(finder->e->pool, struct counted_loop, 1);
    *found = loop;
    return found;
}
