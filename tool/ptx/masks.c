// Checks the mask of each warp sync: that it holds the thread's own lane, and the lane that a shuffle reads.
#include "tool/ptx/harmless_reads.h"
#include "tool/ptx/pass.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/synchronization.h"

static const char *emit_word(struct emitter *e, const struct operand *operand) {
    return emit_value(e, TYPE_B32, "mov.b32", "%s", emit_operand(e, operand));
}

static const char *emit_is_missing(struct emitter *e, const char *mask, const char *lane,
                                   const char *matters) {
    const char *bit = emit_value(e, TYPE_B32, "bfe.u32", "%s, %s, 1", mask, lane);
    return emit_value(e, TYPE_PRED, "setp.eq.and.u32", "%s, 0, %s", bit, matters);
}

static const char *mask_site(struct emitter *e, const struct statement *statement) {
    return FORMAT(e, "%u", site_for(e, statement, "mask", (struct ptx_site){.action = SITE_OTHER}));
}

// ptxas ignores a mask where it knows that the warp is converged, as it often does in the original and
// seldom in a copy. Elsewhere a lane outside its mask faults. So such a lane is reported, and gets a mask
// that holds it.
static const char *emit_valid_mask(struct emitter *e, const struct statement *statement, const char *mask,
                                   const char *lane, const char *runs) {
    const char *valid = emit_value(e, TYPE_B32, "mov.b32", "%s", mask);
    const char *active = new_register(e, TYPE_B32);
    emit(e, "activemask.b32 %s", active);
    const char *any_is_missing = emit_value(e, TYPE_PRED, "vote.sync.any.pred", "%s, %s",
                                            emit_is_missing(e, mask, lane, runs), active);
    const char *done = new_label(e);
    emit(e, "@!%s bra %s", any_is_missing, done);
    const char *callers = emit_value(e, TYPE_B32, "vote.sync.ballot.b32", "%s, %s", runs, active);
    emit(e, "mov.b32 %s, %s", valid,
         CALL(e, NULL, "cudaguard_mend_mask", mask_site(e, statement), mask, active, callers));
    emit_label(e, done);
    return valid;
}

// The shuffled value goes into a sum, a minimum or a maximum that is kept whatever lane it came from.
// NOLINTNEXTLINE(misc-no-recursion)
static bool is_always_used(const struct statement *statement, bool may_be_moved) {
    const struct reg *value = written_register(statement, 0);
    if (!value || !value->reads || value->reads->next) return false;
    const struct statement *use = value->reads->statement;
    if (use->block != statement->block || use->guard) return false;
    if (is_instruction(use, "mov")) return may_be_moved && is_always_used(use, false);
    return is_instruction(use, "add min max") && !is_only_selected(use);
}

// The lane that shfl.sync reads in the modes down, bfly and idx. `in_range` is false where it keeps its own
// value.
static const char *emit_source_lane(struct emitter *e, const struct statement *shuffle, const char *lane,
                                    const char **in_range) {
    const char *operand = emit_value(e, TYPE_B32, "and.b32", "%s, 31", emit_word(e, operand_at(shuffle, 2)));
    const char *control = emit_word(e, operand_at(shuffle, 3));
    const char *segment_mask = emit_value(e, TYPE_B32, "bfe.u32", "%s, 8, 5", control);
    const char *within = emit_value(e, TYPE_B32, "xor.b32", "%s, 31", segment_mask);
    const char *first = emit_value(e, TYPE_B32, "and.b32", "%s, %s", lane, segment_mask);
    const char *last = emit_value(e, TYPE_B32, "or.b32", "%s, %s", first,
                                  emit_value(e, TYPE_B32, "and.b32", "%s, %s", control, within));
    const char *source;
    if (has_modifier(shuffle, "idx"))
        source = emit_value(e, TYPE_B32, "or.b32", "%s, %s", first,
                            emit_value(e, TYPE_B32, "and.b32", "%s, %s", operand, within));
    else
        source = emit_value(e, TYPE_B32, has_modifier(shuffle, "down") ? "add.u32" : "xor.b32", "%s, %s",
                            lane, operand);
    *in_range = emit_value(e, TYPE_PRED, "setp.le.u32", "%s, %s", source, last);
    return source;
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    if (!is_warp_sync(statement) || has_full_mask(statement)) return;
    struct access executed = {statement};
    const char *runs =
        statement->guard ? emit_happens(e, &executed) : emit_value(e, TYPE_PRED, "mov.pred", "1");
    const char *mask = emit_word(e, warp_sync_mask(statement));
    const char *lane = emit_value(e, TYPE_B32, "mov.u32", "%%laneid");
    mask = e->substitute = emit_valid_mask(e, statement, mask, lane, runs);
    e->substituted = warp_sync_mask(statement);
    if (!is_instruction(statement, "shfl") || has_modifier(statement, "up") ||
        !is_always_used(statement, true))
        return;

    // In a reduction only the first lane's result need be right, and the others read what they like.
    const char *in_range;
    const char *source = emit_source_lane(e, statement, lane, &in_range);
    const char *up_to_own = emit_value(e, TYPE_B32, "and.b32", "%s, %s", mask,
                                       emit_value(e, TYPE_B32, "mov.u32", "%%lanemask_le"));
    const char *matters = emit_value(e, TYPE_PRED, "setp.eq.and.u32", "%s, %s, %s", up_to_own,
                                     emit_value(e, TYPE_B32, "mov.u32", "%%lanemask_eq"), runs);
    matters = emit_value(e, TYPE_PRED, "and.pred", "%s, %s", matters, in_range);
    CALL(e, emit_is_missing(e, mask, source, matters), "cudaguard_bad_mask", mask_site(e, statement), mask,
         source);
}

static void after(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    (void)statement;
    e->substituted = NULL;
}

const struct pass masks_pass = {CHECK_RACES, .before = before, .after = after};
