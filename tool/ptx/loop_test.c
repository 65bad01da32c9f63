// The addresses are computed for the first, the second and the last iteration. The first two give the step of
// each value, and so show whether it wraps on its way to the last.
#include "tool/ptx/loop_test.h"

#include "tool/ptx/ahead.h"
#include "tool/ptx/range_test.h"
#include "tool/ptx/region.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/suspects.h"

#include <inttypes.h>

// One iteration's values, as operands.
struct iteration {
    struct groups groups;
    const char **widened; // By statement: what widened_operand() holds.
    const char *counter, *limit;
};

static struct iteration compute_iteration(struct emitter *e, const struct counted_loop *loop) {
    struct iteration iteration = {.widened =
                                      POOL_NEW(e->pool, const char *, (size_t)(loop->end - loop->first))};
    for (const struct statement *statement = loop->first; statement != loop->end; statement++) {
        struct access accesses[MAX_ACCESSES];
        for (size_t i = statement_accesses(statement, accesses); i-- > 0;) {
            if (!needs_check(e, &accesses[i])) continue;
            struct operand address = earliest_address(e, &accesses[i]);
            struct group *group = add_to_groups(e, &iteration.groups, &accesses[i], &address, NULL);
            if (group) group->happens = NULL; // It may in some iteration.
        }
        if (statement == loop->comparison) {
            iteration.counter = emit_operand(e, operand_at(statement, loop->counter));
            iteration.limit = emit_operand(e, operand_at(statement, 3 - loop->counter));
        }
        const struct operand *widened = widened_operand(loop, statement);
        if (widened) iteration.widened[statement - loop->first] = emit_operand(e, widened);
        if (loop->motions[statement - loop->first] != MOTION_UNKNOWN) compute_ahead(e, statement);
    }
    return iteration;
}

static const char *emit_difference(struct emitter *e, const char *a, const char *b, unsigned size) {
    return emit_value(e, type_of_size(size), size == 8 ? "sub.s64" : "sub.s32", "%s, %s", a, b);
}

// `count` has 32 bits.
static const char *emit_advanced(struct emitter *e, const char *value, const char *step, const char *count,
                                 unsigned size) {
    return emit_value(e, type_of_size(size), size == 8 ? "mad.lo.s64" : "mad.lo.s32", "%s, %s, %s",
                      emit_resized(e, count, 4, size), step, value);
}

// A predicate that is true unless the 64-bit step is a signed 32-bit number. No count takes such a step all
// the way round.
static const char *emit_is_huge(struct emitter *e, const char *step) {
    return emit_value(e, TYPE_PRED, "setp.gt.u64", "%s, %" PRIu32, emit_sum(e, step, 8, 1LL << 31),
                      UINT32_MAX);
}

// A predicate that is true if a 32-bit value wraps in `count` steps. `type` is "s32" or "u32".
static const char *emit_wraps(struct emitter *e, const char *first, const char *second, const char *count,
                              struct slice type) {
    const char *step = emit_value(e, TYPE_B64, "cvt.s64.s32", "%s", emit_difference(e, second, first, 4));
    bool is_signed = slice_is(type, "s32");
    const char *wide = emit_value(e, TYPE_B64, is_signed ? "cvt.s64.s32" : "cvt.u64.u32", "%s", first);
    const char *last = emit_advanced(e, wide, step, count, 8);
    return is_signed ? emit_is_huge(e, last)
                     : emit_value(e, TYPE_PRED, "setp.gt.u64", "%s, %" PRIu32, last, UINT32_MAX);
}

// A predicate that is true if the loop goes on after an iteration with this value of the counter.
static const char *emit_repeats(struct emitter *e, const struct counted_loop *loop, const char *counter,
                                const char *limit) {
    bool is_first = loop->counter == 1;
    const char *result = emit_value(e, TYPE_PRED, FORMAT(e, "%.*s", SLICE(loop->comparison->opcode)),
                                    "%s, %s", is_first ? counter : limit, is_first ? limit : counter);
    return loop->repeats_if ? result : emit_not(e, result);
}

// To be called after the first iteration has been computed.
static const char *emit_step(struct emitter *e, const struct induction *induction) {
    const struct reg *reg = induction->reg;
    return induction->has_step ? FORMAT(e, "%" PRId64, induction->step)
                               : emit_difference(e, register_name(e, reg), reg->name, reg->size);
}

// Returns the number of the last iteration, from 0, in 32 bits. That is a guess, as the counter could wrap or
// miss its limit, so the loop's own comparison is tried on it. Sets the predicate `fails`.
static const char *emit_last_number(struct emitter *e, const struct counted_loop *loop,
                                    const struct iteration *first, const char **fails) {
    unsigned size = loop->counted.reg->size;
    const char *step = emit_step(e, &loop->counted);
    const char *pace = loop->counts_up ? step : emit_difference(e, "0", step, size);
    const char *distance = loop->counts_up ? emit_difference(e, first->limit, first->counter, size)
                                           : emit_difference(e, first->counter, first->limit, size);
    distance = emit_sum(e, emit_resized(e, distance, size, 4), 4, loop->includes_limit ? 0 : -1);
    const char *number =
        emit_value(e, TYPE_B32, "div.u32", "%s, %s", distance, emit_resized(e, pace, size, 4));
    number = emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s", emit_sum(e, number, 4, 1),
                        emit_repeats(e, loop, first->counter, first->limit));
    const char *is_odd_pace = emit_value(e, TYPE_PRED, size == 8 ? "setp.ge.u64" : "setp.ge.u32", "%s, %d",
                                         emit_sum(e, pace, size, -1), INT32_MAX);
    *fails = emit_either(
        e, is_odd_pace,
        emit_repeats(e, loop, emit_advanced(e, first->counter, step, number, size), first->limit));
    return number;
}

// Sets the aliases for the start of the iteration with this number.
static void advance_inductions(struct emitter *e, const struct counted_loop *loop, const char **steps,
                               const char *number) {
    for (size_t i = 0; i < loop->induction_count; i++) {
        const struct reg *reg = loop->inductions[i].reg;
        e->aliases[reg->index].name = emit_advanced(e, reg->name, steps[i], number, reg->size);
    }
}

// A predicate that is true unless the group's base moves evenly, and stays aligned.
static const char *emit_is_uneven(struct emitter *e, const struct group *first, const struct group *second,
                                  const char *number) {
    unsigned size = address_size(&first->access);
    const char *step = emit_difference(e, second->base, first->base, size);
    const char *wraps =
        size == 8 ? emit_is_huge(e, step) : emit_wraps(e, first->base, second->base, number, slice_of("u32"));
    return emit_either(e, wraps, emit_is_misaligned(e, emit_resized(e, step, size, 4), first->alignment));
}

void emit_loop_test(struct emitter *e, const struct counted_loop *loop, const char *failed) {
    emit_line(e, loop->first->line);
    struct iteration first = compute_iteration(e, loop);
    const char *fails;
    const char *number = emit_last_number(e, loop, &first, &fails);
    const char **steps = POOL_NEW(e->pool, const char *, loop->induction_count);
    for (size_t i = 0; i < loop->induction_count; i++) steps[i] = emit_step(e, &loop->inductions[i]);
    struct iteration second = compute_iteration(e, loop);
    advance_inductions(e, loop, steps, number);
    struct iteration last = compute_iteration(e, loop);
    forget_aliases(e, loop->first, loop->end);

    for (size_t i = 0; i < (size_t)(loop->end - loop->first); i++)
        if (first.widened[i])
            fails = emit_either(e, fails,
                                emit_wraps(e, first.widened[i], second.widened[i], number,
                                           instruction_type(&loop->first[i])));
    for (size_t i = 0; i < first.groups.count; i++)
        fails =
            emit_either(e, fails, emit_is_uneven(e, &first.groups.items[i], &second.groups.items[i], number));
    fails = emit_range_tests(e, last.groups, emit_range_tests(e, first.groups, fails));

    // A warp that parted would run both versions, one after the other.
    const char *lanes = new_register(e, TYPE_B32);
    emit(e, "activemask.b32 %s", lanes);
    emit(e, "@%s bra %s", emit_value(e, TYPE_PRED, "vote.sync.any.pred", "%s, %s", fails, lanes), failed);
    emit_group_footprints(e, first.groups);
    emit_group_footprints(e, last.groups);
}
