#include "tool/ptx/clock.h"

#include "tool/ptx/detour.h"
#include "tool/ptx/statement.h"

#define ODD_NUMBER "0x9e3779b1"

enum { HAS_SIGNALLED = ALL_ACQUIRED + 1, HAS_TOLD_BLOCK = 2 * HAS_SIGNALLED };

void declare_clock(struct emitter *e) {
    emit(e, ".reg .b32 %s, %s, %s, %s; .reg .b64 %s, %s", BARRIERS, WARP_SYNCS, ARRIVALS, FLAGS,
         PARTIAL_SYNCS, PHASE);
    start_clock(e);
}

void start_clock(struct emitter *e) {
    emit(e, "mov.b32 %s, 0; mov.b32 %s, 0; mov.b32 %s, 0", BARRIERS, WARP_SYNCS, ARRIVALS);
    emit(e, "mov.b32 %s, 0; mov.b64 %s, 0; mov.b64 %s, 0", FLAGS, PARTIAL_SYNCS, PHASE);
}

const char *emit_acquired_scope(struct emitter *e, bool is_for_one_block) {
    const char *has_learned = emit_has_flag(e, FLAGS, is_for_one_block ? LEARNED_SINCE_BARRIER : LEARNED);
    const char *scope = emit_value(e, TYPE_B32, "selp.b32", "%d, %d, %s", RACE_GRID_SCOPE, RACE_BLOCK_SCOPE,
                                   emit_has_flag(e, FLAGS, ACQUIRED));
    return emit_value(e, TYPE_B32, "selp.b32", "%s, %d, %s", scope, RACE_NO_SCOPE, has_learned);
}

void emit_signal(struct emitter *e, const struct statement *statement) {
    const char *done = new_label(e);
    emit(e, "@%s bra %s", emit_has_flag(e, FLAGS, HAS_SIGNALLED), done);
    if (statement->guard) emit(e, "@!%s bra %s", emit_happens(e, &(struct access){statement}), done);
    emit_call(e, NULL, "cudaguard_signal", NULL);
    emit(e, "or.b32 %s, %s, %d", FLAGS, FLAGS, HAS_SIGNALLED);
    emit_label(e, done);
}

static const char *emit_word(struct emitter *e, const struct operand *operand) {
    return emit_value(e, TYPE_B32, "mov.b32", "%s", operand ? emit_operand(e, operand) : "0xffffffff");
}

static void count_warp_sync(struct emitter *e, const struct statement *statement, const char *is_sampled) {
    const char *guard = guard_prefix(e, statement);
    if (!has_full_mask(statement)) {
        const char *mask = emit_word(e, warp_sync_mask(statement));
        const char *is_partial = emit_value(e, TYPE_PRED, "setp.ne.and.u32", "%s, 0xffffffff, %s", mask,
                                            emit_nonzero(e, is_sampled));
        struct detour detour = begin_detour(e, statement, is_partial);
        emit(e, "mov.b64 %s, %s", PARTIAL_SYNCS, CALL(e, NULL, "cudaguard_sync_lanes", mask, PARTIAL_SYNCS));
        end_detour(e, statement, detour);
        const char *is_whole = emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0xffffffff", mask);
        guard = FORMAT(e, "@%s ", emit_both(e, emit_happens(e, &(struct access){statement}), is_whole));
    }
    emit(e, "%sadd.sat.s32 %s, %s, 1; %smov.b64 %s, 0", guard, WARP_SYNCS, WARP_SYNCS, guard, PARTIAL_SYNCS);
}

// A lane may have waited on behalf of the others.
static void join_phases(struct emitter *e, const struct statement *statement, const char *is_sampled) {
    struct detour detour = begin_detour(e, statement, emit_nonzero(e, is_sampled));
    emit(e, "mov.b64 %s, %s", PHASE,
         CALL(e, NULL, "cudaguard_sync_phases", emit_word(e, warp_sync_mask(statement)), PHASE));
    end_detour(e, statement, detour);
}

// Or it may have read a flag for them.
static void join_flags(struct emitter *e, const struct statement *statement) {
    const char *any = emit_value(e, TYPE_PRED, "mov.pred", "0");
    const char *has_learned = emit_has_flag(e, FLAGS, LEARNED);
    const char *mask = emit_word(e, warp_sync_mask(statement));
    emit(e, "%svote.sync.any.pred %s, %s, %s", guard_prefix(e, statement), any, has_learned, mask);
    emit(e, "@%s or.b32 %s, %s, %d", any, FLAGS, FLAGS, ALL_ACQUIRED);
}

// Before a block barrier, a thread that has read a flag says so, once.
static void tell_block(struct emitter *e, const struct statement *barrier) {
    const char *state = emit_value(e, TYPE_B32, "and.b32", "%s, %d", FLAGS, LEARNED | HAS_TOLD_BLOCK);
    struct detour detour =
        begin_detour(e, barrier, emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, %d", state, LEARNED));
    emit_call(e, NULL, "cudaguard_tell_block", NULL);
    emit(e, "or.b32 %s, %s, %d", FLAGS, FLAGS, HAS_TOLD_BLOCK);
    end_detour(e, barrier, detour);
}

void emit_clock_before(struct emitter *e, const struct watches *watches, const struct statement *statement,
                       const char *is_sampled) {
    if (watches->has_flags && watches->flag_order[statement->index].signals) emit_signal(e, statement);
    if (watches->has_flags && is_block_barrier(statement) && watches->flag_order[statement->index].gained)
        tell_block(e, statement);
    if (!is_warp_sync(statement)) return;
    count_warp_sync(e, statement, is_sampled);
    if (watches->has_flags) join_flags(e, statement);
    if (watches->phases.kind == WAIT_PHASES && watches->flag_order[statement->index].follows_wait)
        join_phases(e, statement, is_sampled);
}

// The number of a named barrier, or the address of an mbarrier.
static const char *emit_barrier_name(struct emitter *e, const struct statement *statement) {
    const struct operand *name =
        operand_at(statement, is_instruction(statement, "mbarrier") || has_modifier(statement, "red"));
    if (name->kind != OPERAND_ADDRESS) return emit_word(e, name);
    struct access object = {statement, name, instruction_space(statement)};
    return emit_resized(e, emit_address(e, &object), address_size(&object), 4);
}

static void count_wait(struct emitter *e, const struct statement *statement, const char *is_sampled) {
    const char *counts = emit_nonzero(e, is_sampled);
    if (is_instruction(statement, "mbarrier"))
        counts = emit_both(e, counts, emit_operand(e, operand_at(statement, 0)));
    struct detour detour = begin_detour(e, statement, counts);
    const char *wait = emit_barrier_name(e, statement);
    if (has_modifier(statement, "parity")) // An mbarrier's address is even.
        wait = emit_value(e, TYPE_B32, "add.u32", "%s, %s", wait, emit_word(e, operand_at(statement, 2)));
    emit(e, "mov.b64 %s, %s", PHASE, CALL(e, NULL, "cudaguard_pass_wait", PHASE, wait, ARRIVALS));
    end_detour(e, statement, detour);
}

static void count_arrival(struct emitter *e, const struct statement *statement) {
    const char *name = emit_value(e, TYPE_B32, "add.u32", "%s, 1", emit_barrier_name(e, statement));
    emit(e, "%smad.lo.u32 %s, %s, %s, %s", guard_prefix(e, statement), ARRIVALS, ARRIVALS, ODD_NUMBER, name);
}

static void count_barrier(struct emitter *e, const struct watches *watches,
                          const struct statement *statement) {
    const char *guard = guard_prefix(e, statement);
    emit(e, "%sadd.sat.s32 %s, %s, 1", guard, BARRIERS, BARRIERS);
    emit(e, "%smov.b32 %s, 0; %smov.b64 %s, 0", guard, WARP_SYNCS, guard, PARTIAL_SYNCS);
    // The threads agree again, on a new history: one of them may have waited for a copy on behalf of all.
    if (watches->phases.kind == WAIT_PHASES && watches->flag_order[statement->index].follows_wait)
        emit(e, "%smov.b64 %s, {%s, %s}", guard, PHASE, emit_value(e, TYPE_B32, "mov.b32", "0"),
             emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %s", BARRIERS, ODD_NUMBER));
}

// After a block barrier, a thread asks whether one of its block has read a flag, until one has.
static void hear_from_block(struct emitter *e, const struct statement *barrier, unsigned gained) {
    const char *asks = emit_value(e, TYPE_PRED, "not.pred", "%s", emit_has_flag(e, FLAGS, HAS_TOLD_BLOCK));
    struct detour detour = begin_detour(e, barrier, asks);
    emit(e, "@%s or.b32 %s, %s, %d", emit_nonzero(e, emit_call(e, NULL, "cudaguard_block_was_told", NULL)),
         FLAGS, FLAGS, HAS_TOLD_BLOCK);
    end_detour(e, barrier, detour);
    emit(e, "@%s or.b32 %s, %s, %u", emit_has_flag(e, FLAGS, HAS_TOLD_BLOCK), FLAGS, FLAGS, gained);
}

static void follow_flags(struct emitter *e, const struct flag_order *order,
                         const struct statement *statement) {
    const char *guard = guard_prefix(e, statement);
    if (is_block_barrier(statement))
        emit(e, "%sand.b32 %s, %s, %d", guard, FLAGS, FLAGS, ~LEARNED_SINCE_BARRIER);
    if (order->gained && is_block_barrier(statement))
        hear_from_block(e, statement, order->gained);
    else if (order->gained)
        emit(e, "%sor.b32 %s, %s, %u", guard, FLAGS, FLAGS, order->gained);
    if (is_fence(statement) && !has_modifier(statement, "cta"))
        emit(e, "@%s or.b32 %s, %s, %d", emit_has_flag(e, FLAGS, LEARNED), FLAGS, FLAGS, ACQUIRED);
}

void emit_clock_after(struct emitter *e, const struct watches *watches, const struct statement *statement,
                      const char *is_sampled) {
    const struct phases *phases = &watches->phases;
    if (watches->has_flags) follow_flags(e, &watches->flag_order[statement->index], statement);
    if (is_block_barrier(statement)) count_barrier(e, watches, statement);
    if (phases->kind == WAIT_PHASES && is_arrival(statement)) count_arrival(e, statement);
    if (phases->kind == NO_PHASES || !phases->ends_phase[statement->index]) return;
    if (phases->kind == WAIT_PHASES)
        count_wait(e, statement, is_sampled);
    else
        emit(e, "%sadd.u64 %s, %s, 1", guard_prefix(e, statement), PHASE, PHASE);
}
