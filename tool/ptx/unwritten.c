// Finds uses of words that nothing wrote, in global and shared memory.
//
// A read taints its result (taint.h), and a store to shared memory passes the taint on. It is a use when a
// value computed from one is stored to global memory, and for global words also when one decides a branch or
// an address, or when an atomic changes it. So copying padding is no fault.
#include "tool/ptx/marks.h"
#include "tool/ptx/pass.h"
#include "tool/ptx/shared_states.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/taint.h"
#include "tool/ptx/thinning.h"
#include "tool/ptx/tracking.h"
#include "tool/ptx/versions.h"

#define ADDRESSES "$cg_unwritten_addresses" // uint64_t[UNWRITTEN_SLOTS], in local memory.

#define USED "%cg_used" // The taint of the first value that the thread used.
// How many more reads of shared memory it checks, and how many in each outermost loop.
#define SHARED_LEFT "%cg_shared_reads_left"
#define SHARED_CHECKS "%cg_shared_read_checks"

enum { WANTED_SOURCES = 48, MOST_SOURCES = 192 };

struct unwritten {
    bool *is_source;              // By statement.index: a read that is checked.
    const bool *may_reach_shared; // See find_regions_with().
    struct taints taints;
    struct shared_states shared;
};

static bool may_have_states(const struct emitter *e, const struct access *access) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    if (!(e->checks & CHECK_UNWRITTEN_SHARED)) return false;
    if (root) return root_space(root) == SPACE_SHARED;
    return access->space == SPACE_SHARED || access->space == SPACE_GENERIC;
}

static bool may_read_unwritten(const struct emitter *e, const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    if (!is_instruction(statement, "ld ldu") || statement_accesses(statement, accesses) == 0) return false;
    return may_have_states(e, accesses) || (may_have_marks(e, accesses) && !accesses->is_strong);
}

static void *prepare(struct emitter *e) {
    struct unwritten *unwritten = POOL_NEW(e->pool, struct unwritten, 1);
    if (e->checks & CHECK_UNWRITTEN_SHARED) unwritten->shared = plan_shared_states(e);
    if (unwritten->shared.followed_bytes == 0) e->checks &= ~(unsigned)CHECK_UNWRITTEN_SHARED;
    if (!(e->checks & (CHECK_UNWRITTEN | CHECK_UNWRITTEN_SHARED))) return NULL;
    unwritten->is_source = POOL_NEW(e->pool, bool, e->kernel->statement_count);
    FOR_EACH_IN_KERNEL (statement, e->kernel)
        unwritten->is_source[statement->index] = may_read_unwritten(e, statement);
    thin_out(e->origins, unwritten->is_source, WANTED_SOURCES, MOST_SOURCES);
    bool *is_in_shared = POOL_NEW(e->pool, bool, e->kernel->statement_count);
    FOR_EACH_IN_KERNEL (statement, e->kernel) {
        struct access accesses[MAX_ACCESSES];
        is_in_shared[statement->index] = unwritten->is_source[statement->index] &&
                                         statement_accesses(statement, accesses) &&
                                         may_have_states(e, accesses);
    }
    unwritten->may_reach_shared = find_regions_with(e->kernel, is_in_shared);
    unwritten->taints = find_taints(e, unwritten->is_source);
    return unwritten;
}

static void enter(struct emitter *e, void *state) {
    const struct unwritten *unwritten = state;
    emit(e, ".local .align 8 .b8 %s[%zu]", ADDRESSES, UNWRITTEN_SLOTS * sizeof(uint64_t));
    emit(e, ".reg .b32 %s; mov.b32 %s, 0", USED, USED);
    const char *checks = LAUNCH_FIELD(e, TYPE_B32, races.checks_per_loop);
    emit(e, ".reg .b32 %s, %s", SHARED_LEFT, SHARED_CHECKS);
    emit(e, "mov.b32 %s, %s", SHARED_CHECKS, emit_shared_checks(e, checks));
    emit(e, "mov.b32 %s, %s", SHARED_LEFT, SHARED_CHECKS);
    declare_taints(e, &unwritten->taints);
    if (unwritten->shared.followed_bytes && e->function == e->kernel->functions[0])
        emit_shared_states_entry(e, unwritten->shared);
}

static void leave(struct emitter *e, void *state, const struct statement *statement) {
    (void)statement;
    const struct unwritten *unwritten = state;
    const char *done = new_label(e);
    emit(e, "@%s bra %s", emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0", USED), done);
    if (unwritten->shared.followed_bytes)
        emit(e, "@%s ld.volatile.shared.b32 %s, [%s]", emit_has_flag(e, USED, TAINT_RELAYED), USED,
             shared_cause(e, unwritten->shared));
    CALL(e, NULL, "cudaguard_used_unwritten", USED, emit_value(e, TYPE_B64, "mov.u64", "%s", ADDRESSES));
    emit_label(e, done);
}

// Keeps the thread's first use for its report. It is one if the taint has the bits `wanted` among those in
// `mask`.
static void note_use(struct emitter *e, const char *taint, uint32_t mask, uint32_t wanted,
                     const char *happens) {
    if (!taint) return;
    const char *is_use = emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, %u",
                                    emit_value(e, TYPE_B32, "and.b32", "%s, %u", taint, mask), wanted);
    is_use = emit_value(e, TYPE_PRED, "setp.eq.and.u32", "%s, 0, %s", USED, emit_both(e, happens, is_use));
    emit(e, "selp.b32 %s, %s, %s, %s", USED, taint, USED, is_use);
}

// What a read found: the states of its words, and the rest of the taint for those that are bad.
struct reading {
    const char *states, *flags;
    bool may_be_computed;
};

static uint32_t site_flags(struct emitter *e, const struct access *access) {
    uint32_t site = site_for_access(e, access, "unwritten");
    return site < TAINT_SITES ? site << TAINT_SITE_SHIFT | TAINT_PRESENT : 0;
}

static struct reading global_reading(struct emitter *e, const struct access *access) {
    uint32_t flags = site_flags(e, access);
    size_t slot = (flags >> TAINT_SITE_SHIFT) % UNWRITTEN_SLOTS;
    const char *states = emit_read_marks(e, access, FORMAT(e, "%s+%zu", ADDRESSES, slot * sizeof(uint64_t)));
    return (struct reading){states, FORMAT(e, "%u", flags)};
}

// `access` stands for all those at fixed distances from it, so a write may stand for reads.
static const char *needs_slow_version(struct emitter *e, void *state, const struct access *access) {
    const struct unwritten *unwritten = state;
    if (!may_have_states(e, access) || !unwritten->may_reach_shared[access->statement->index]) return NULL;
    return emit_both(e, emit_has_bad_words(e, unwritten->shared),
                     emit_value(e, TYPE_PRED, "setp.gt.s32", "%s, 0",
                                access->statement->is_in_loop ? SHARED_LEFT : SHARED_CHECKS));
}

static struct reading shared_reading(struct emitter *e, const struct access *access, const char *states) {
    const char *offset = emit_resized(e, emit_address(e, access), address_size(access), 4);
    offset = emit_value(e, TYPE_B32, "sub.s32", "%s, %s", offset,
                        emit_resized(e, emit_access_bounds(e, access).start, address_size(access), 4));
    const char *word = emit_value(e, TYPE_B32, "and.b32", "%s, %d", offset, (TAINT_WORDS - 1) * 4);
    uint32_t flags = site_flags(e, access);
    if (!flags) return (struct reading){states, "0", true};
    return (struct reading){states,
                            emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %d, %u", word,
                                       (1 << TAINT_WORD_SHIFT) / 4, flags | TAINT_FROM_SHARED),
                            true};
}

// The taint of one element of a read, which is bad only if all its words are.
static const char *emit_element_taint(struct emitter *e, const struct access *access, struct reading reading,
                                      unsigned element) {
    uint32_t size = type_size(instruction_type(access->statement));
    uint32_t word = element * size / 4;
    uint32_t all = size >= 8 ? TAINT_PRESENT * 5 : TAINT_PRESENT;
    const char *own = emit_value(e, TYPE_B32, "shr.u32", "%s, %u", reading.states, 2 * word);
    const char *is_bad = emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, %u",
                                    emit_value(e, TYPE_B32, "and.b32", "%s, %u", own, all), all);
    if (!reading.may_be_computed)
        return emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s", reading.flags, is_bad);
    own = emit_value(e, TYPE_B32, "and.b32", "%s, %d", own, TAINT_COMPUTED);
    own = emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %d, %s", own, TAINT_COMPUTED | TAINT_RELAYED,
                     reading.flags);
    return emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s", own, is_bad);
}

static void taint_results(struct emitter *e, const struct unwritten *unwritten, const struct access *access) {
    struct reading readings[2];
    size_t count = 0;
    if (may_have_marks(e, access) && !access->is_strong) readings[count++] = global_reading(e, access);
    if (is_checked_here(e, access) && may_have_states(e, access)) {
        readings[count++] = shared_reading(e, access, emit_shared_read(e, unwritten->shared, access));
        emit(e, "sub.sat.s32 %s, %s, 1", SHARED_LEFT, SHARED_LEFT);
    }
    for (unsigned element = written_count(access->statement); element-- > 0;) {
        const char *own = taint_of(e, &unwritten->taints, written_register(access->statement, element));
        if (!own) continue;
        const char *taint = count ? emit_element_taint(e, access, readings[0], element) : "0";
        if (count == 2)
            taint = emit_value(e, TYPE_B32, "or.b32", "%s, %s", taint,
                               emit_element_taint(e, access, readings[1], element));
        emit(e, "%smov.b32 %s, %s", guard_prefix(e, access->statement), own, taint);
    }
}

enum { PRESENT_AND_COMPUTED = TAINT_PRESENT | TAINT_COMPUTED };

static void keep_as_cause(struct emitter *e, const struct unwritten *unwritten, const char *taint,
                          const char *happens) {
    const char *flags = emit_value(e, TYPE_B32, "and.b32", "%s, %d", taint,
                                   TAINT_COMPUTED | TAINT_FROM_SHARED | TAINT_RELAYED);
    const char *is_cause =
        emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, %d", flags, TAINT_COMPUTED | TAINT_FROM_SHARED);
    emit(e, "@%s st.volatile.shared.b32 [%s], %s", emit_both(e, happens, is_cause),
         shared_cause(e, unwritten->shared), taint);
}

// The taint of what a store or an atomic writes, or NULL.
static const char *emit_stored_taint(struct emitter *e, const struct unwritten *unwritten,
                                     const struct statement *statement) {
    if (!is_instruction(statement, "st atom red")) return NULL;
    return emit_operand_taint(e, &unwritten->taints, operand_at(statement, 1 + statement->has_result));
}

static void write_shared(struct emitter *e, const struct unwritten *unwritten, const struct access *access) {
    const struct statement *statement = access->statement;
    const char *happens = emit_happens(e, access);
    if (access->action == SITE_ATOMIC && !has_modifier(statement, "exch")) {
        struct reading reading = shared_reading(e, access, emit_shared_atomic(e, unwritten->shared, access));
        keep_as_cause(e, unwritten,
                      emit_value(e, TYPE_B32, "or.b32", "%s, %d", emit_element_taint(e, access, reading, 0),
                                 TAINT_COMPUTED),
                      happens);
        return;
    }
    // Only a whole word that holds one value passes a taint on.
    bool is_scalar =
        operand_at(statement, 1)->kind == OPERAND_REGISTER && (access->size == 4 || access->size == 8);
    const char *taint = is_scalar ? emit_stored_taint(e, unwritten, statement) : NULL;
    const char *states = NULL;
    if (taint) {
        note_use(e, taint, PRESENT_AND_COMPUTED | TAINT_FROM_SHARED, PRESENT_AND_COMPUTED, happens);
        keep_as_cause(e, unwritten, taint, happens);
        // A value computed from a global word has just been counted as used.
        const char *passed = emit_value(e, TYPE_B32, "selp.b32", "%d, %d, %s", PRESENT_AND_COMPUTED,
                                        TAINT_PRESENT, emit_has_flag(e, taint, TAINT_FROM_SHARED));
        states = emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %d",
                            emit_value(e, TYPE_B32, "and.b32", "%s, %s", taint, passed),
                            access->size == 8 ? 5 : 1);
    }
    emit_shared_write(e, unwritten->shared, access, states);
}

static void check_access(struct emitter *e, const struct unwritten *unwritten, const struct access *access) {
    const struct statement *statement = access->statement;
    const char *happens = emit_happens(e, access);
    note_use(e, taint_of(e, &unwritten->taints, access->address->reg), TAINT_PRESENT | TAINT_FROM_SHARED,
             TAINT_PRESENT, happens);
    if (access->action == SITE_READ || !has_known_extent(access)) return;
    if (may_have_states(e, access)) write_shared(e, unwritten, access);
    if (may_have_marks(e, access) && is_instruction(statement, "atom red") &&
        !has_modifier(statement, "exch"))
        note_use(e, emit_element_taint(e, access, global_reading(e, access), 0), TAINT_PRESENT, TAINT_PRESENT,
                 NULL);
    // Volatile and ordered stores pass messages, whose unused parts may hold anything.
    const char *taint =
        access->is_strong && access->action == SITE_WRITE ? NULL : emit_stored_taint(e, unwritten, statement);
    if (!taint || is_window(access->space)) return;
    if (access->space == SPACE_GENERIC)
        happens =
            emit_both(e, happens, emit_value(e, TYPE_PRED, "isspacep.global", "%s", emit_address(e, access)));
    uint32_t wanted = access->action == SITE_ATOMIC ? TAINT_PRESENT : PRESENT_AND_COMPUTED;
    note_use(e, taint, wanted, wanted, happens);
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    const struct unwritten *unwritten = state;
    struct access accesses[MAX_ACCESSES];
    if (unwritten->shared.followed_bytes && renews_checks(e, statement))
        emit(e, "mov.b32 %s, %s", SHARED_LEFT, SHARED_CHECKS);
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;)
        check_access(e, unwritten, &accesses[i]);
    if (is_branch(statement))
        note_use(e, taint_of(e, &unwritten->taints, statement->guard), TAINT_PRESENT | TAINT_FROM_SHARED,
                 TAINT_PRESENT, NULL);
    if (unwritten->is_source[statement->index])
        taint_results(e, unwritten, accesses);
    else
        emit_taint_update(e, &unwritten->taints, statement);
}

static void left_out(struct emitter *e, void *state, const struct statement *statement) {
    const struct unwritten *unwritten = state;
    emit_taint_update(e, &unwritten->taints, statement);
    // What it would have written is not to be reported again as unwritten.
    struct access accesses[MAX_ACCESSES];
    if (is_instruction(statement, "cp") && statement_accesses(statement, accesses) > 0 &&
        may_have_states(e, accesses))
        emit_shared_write(e, unwritten->shared, accesses, NULL);
}

// Outside the sample, these are checked: global words that have marks, and the shared words whose reads need
// no slow version.
static const char *needs_full_version(struct emitter *e, void *state) {
    const struct unwritten *unwritten = state;
    bool *is_tested = POOL_NEW(e->pool, bool, e->origins->root_count);
    const char *any = NULL;
    FOR_EACH_IN_KERNEL (statement, e->kernel) {
        struct access accesses[MAX_ACCESSES];
        bool is_source = unwritten->is_source[statement->index];
        if ((!is_source && !is_instruction(statement, "atom red")) ||
            !statement_accesses(statement, accesses))
            continue;
        if (is_source && may_have_states(e, accesses) && is_checked_here(e, accesses)) return emit_always(e);
        if (!may_have_marks(e, accesses)) continue;
        const struct root *root = provenance_of_access(e->origins, accesses).root;
        if (!root) return emit_always(e);
        if (!is_tested[root->index]) any = emit_either(e, any, emit_root_has_marks(e, root));
        is_tested[root->index] = true;
    }
    return any;
}

const struct pass unwritten_pass = {CHECK_UNWRITTEN | CHECK_UNWRITTEN_SHARED,
                                    prepare,
                                    enter,
                                    leave,
                                    before,
                                    .left_out = left_out,
                                    .needs_slow_version = needs_slow_version,
                                    .is_sampled = true,
                                    .needs_full_version = needs_full_version};
