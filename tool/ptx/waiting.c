// Tells the host at which barrier each thread of the first and the last block waits, in case the kernel
// hangs.
#include "tool/ptx/pass.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/synchronization.h"
#include "tool/ptx/versions.h"

#define SLOT "%cg_waiting_slot" // The thread's offset in race_log.waiting, or -1.

static bool may_block(const struct statement *statement) {
    return is_block_barrier(statement) || is_wait(statement) ||
           (is_cluster_barrier(statement) && has_modifier(statement, "wait"));
}

// With nothing but block barriers and no loop, a kernel cannot hang.
static void *prepare(struct emitter *e) {
    bool has_barrier = false;
    bool may_hang = false;
    FOR_EACH_IN_KERNEL (statement, e->kernel) {
        has_barrier |= may_block(statement);
        may_hang |= statement->is_in_loop || (may_block(statement) && !is_block_barrier(statement));
    }
    return has_barrier && may_hang ? e : NULL;
}

static void enter(struct emitter *e, void *state) {
    (void)state;
    const char *block = emit_block_number(e);
    const char *last = emit_resized(e, LAUNCH_FIELD(e, TYPE_B32, races.last_block), 4, 8);
    const char *slot =
        emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %zu", emit_thread_number(e), sizeof(uint16_t));
    const char *in_last = emit_sum(e, slot, 4, RACE_MOST_THREADS * sizeof(uint16_t));
    in_last = emit_value(e, TYPE_B32, "selp.b32", "%s, -1, %s", in_last,
                         emit_value(e, TYPE_PRED, "setp.eq.u64", "%s, %s", block, last));
    emit(e, ".reg .b32 %s; selp.b32 %s, %s, %s, %s", SLOT, SLOT, slot, in_last,
         emit_value(e, TYPE_PRED, "setp.eq.u64", "%s, 0", block));
}

static void tell(struct emitter *e, uint32_t word, const char *condition) {
    const char *tells = emit_both(e, condition, emit_value(e, TYPE_PRED, "setp.ge.s32", "%s, 0", SLOT));
    const char *address = emit_value(e, TYPE_B64, "add.s64", "%s, %s", LAUNCH_FIELD(e, TYPE_B64, log),
                                     emit_resized(e, SLOT, 4, 8));
    emit(e, "@%s st.volatile.global.u16 [%s+%zu], %u", tells, address,
         offsetof(struct violation_log, races.waiting), word);
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    if (!may_block(statement)) return;
    uint32_t site = site_for(e, statement, "barrier", (struct ptx_site){.action = SITE_OTHER});
    if (site < UINT16_MAX) tell(e, site + 1, emit_happens(e, &(struct access){statement}));
}

static void after(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    // A wait at an mbarrier gives up after a while, and is tried again.
    if (may_block(statement))
        tell(e, 0, is_instruction(statement, "mbarrier") ? emit_operand(e, operand_at(statement, 0)) : NULL);
}

// The first block and the last are in every sample.
static const char *needs_full_version(struct emitter *e, void *state) {
    (void)e, (void)state;
    return NULL;
}

const struct pass waiting_pass = {CHECK_RACES,
                                  prepare,
                                  enter,
                                  .before = before,
                                  .after = after,
                                  .is_sampled = true,
                                  .needs_full_version = needs_full_version};
