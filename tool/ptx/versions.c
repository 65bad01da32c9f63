#include "tool/ptx/versions.h"

#include "tool/ptx/region.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/suspects.h"
#include "tool/ptx/synchronization.h"

#define BARRIERS_LEFT "%cg_barriers_left"

// With more accesses, the time to compile a second version would outweigh what it saves.
enum { MOST_ACCESSES = 150 };

// Every thread that starts this outermost loop comes to a barrier before it leaves the loop or starts it
// again. So if one thread of the block comes here before its next barrier, all do.
static bool leads_to_barrier(const struct statement *start) {
    const struct statement *end = start->function->statements + start->function->statement_count;
    const struct statement *farthest = start;
    for (const struct statement *statement = start; statement != end && statement->is_in_loop; statement++) {
        const struct statement *target = branch_target(statement);
        if (target == start) return false;
        if (target > farthest) farthest = target;
        if (is_block_barrier(statement) && !statement->guard && farthest < statement) return true;
    }
    return false;
}

static void find_places_to_change(const struct function *kernel, bool *may_change_at) {
    const struct statement *earliest = NULL; // Of the targets of the later branches.
    for (const struct statement *statement = kernel->statements + kernel->statement_count;
         statement-- != kernel->statements;) {
        const struct statement *target = branch_target(statement);
        if (target && target < statement && (!earliest || target < earliest)) earliest = target;
        if (earliest && statement == earliest) may_change_at[statement->index] = leads_to_barrier(statement);
    }
}

static size_t count_accesses(const struct kernel *kernel) {
    size_t count = 0;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct access accesses[MAX_ACCESSES];
        count += statement_accesses(statement, accesses) > 0;
    }
    return count;
}

struct versions plan_versions(const struct emitter *e) {
    const struct kernel *kernel = e->kernel;
    bool may_change = true;
    FOR_EACH_IN_KERNEL (statement, kernel)
        if (gives_warps_roles(statement) || is_instruction(statement, "brx")) may_change = false;
    bool is_urgent = e->checks == RESERVE_CHECKS;
    struct versions versions = {!kernel->module->is_debug && !is_urgent &&
                                    count_accesses(kernel) <= MOST_ACCESSES,
                                POOL_NEW(kernel->pool, bool, kernel->statement_count)};
    if (versions.has_light && may_change) find_places_to_change(kernel->functions[0], versions.may_change_at);
    return versions;
}

// A block that changes version in a loop would take the full one's spills along.
bool suits_narrow_copy(const struct kernel *kernel) {
    enum { MOST_ACCESSES_IN_NARROW_COPY = 24 };
    FOR_EACH_IN_KERNEL (statement, kernel)
        if (statement->is_in_loop || statement->callee) return false;
    return !kernel->module->is_debug && count_accesses(kernel) <= MOST_ACCESSES_IN_NARROW_COPY;
}

static const char *emit_special(struct emitter *e, const char *name) {
    return emit_value(e, TYPE_B32, "mov.u32", "%s", name);
}

const char *emit_block_number(struct emitter *e) {
    const char *row = emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %s, %s", emit_special(e, "%ctaid.z"),
                                 emit_special(e, "%nctaid.y"), emit_special(e, "%ctaid.y"));
    return emit_value(e, TYPE_B64, "mad.wide.u32", "%s, %s, %s", row, emit_special(e, "%nctaid.x"),
                      emit_resized(e, emit_special(e, "%ctaid.x"), 4, 8));
}

const char *emit_thread_number(struct emitter *e) {
    const char *row = emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %s, %s", emit_special(e, "%tid.z"),
                                 emit_special(e, "%ntid.y"), emit_special(e, "%tid.y"));
    return emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %s, %s", row, emit_special(e, "%ntid.x"),
                      emit_special(e, "%tid.x"));
}

const char *emit_always(struct emitter *e) { return emit_value(e, TYPE_PRED, "mov.pred", "1"); }

const char *emit_is_narrow(struct emitter *e) {
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", LAUNCH_FIELD(e, TYPE_B32, races.is_narrow));
}

static const char *emit_is_block_picked(struct emitter *e, const char *threshold) {
    const char *block = emit_resized(e, emit_block_number(e), 8, 4);
    const char *is_last =
        emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, %s", block, LAUNCH_FIELD(e, TYPE_B32, races.last_block));
    const char *run = emit_value(e, TYPE_B32, "shr.u32", "%s, %d", block, RACE_RUN_BITS);
    const char *hash =
        emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %s", run, LAUNCH_FIELD(e, TYPE_B32, races.multiplier));
    return emit_value(e, TYPE_PRED, "setp.le.or.u32", "%s, %s, %s", hash, threshold, is_last);
}

static const char *emit_is_block_sampled(struct emitter *e) {
    return emit_is_block_picked(e, LAUNCH_FIELD(e, TYPE_B32, races.block_threshold));
}

const char *emit_shared_checks(struct emitter *e, const char *most) {
    const char *brief = emit_value(e, TYPE_B32, "min.u32", "%s, %d", most, RACE_BRIEF_CHECKS);
    brief = emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s", brief, emit_is_block_sampled(e));
    return emit_value(e, TYPE_B32, "selp.b32", "%s, %s, %s", most, brief,
                      emit_is_block_picked(e, LAUNCH_FIELD(e, TYPE_B32, races.deep_threshold)));
}

bool is_checked_here(const struct emitter *e, const struct access *access) {
    return e->is_in_slow_version || e->may_need_lockstep || is_collective(access->statement) ||
           !needs_check(e, access);
}

// A region ends before a barrier, and before a branch back.
const bool *find_regions_with(const struct kernel *kernel, const bool *is_checked) {
    bool *may_reach = POOL_NEW(kernel->pool, bool, kernel->statement_count + 1);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        const struct statement *target = branch_target(statement);
        may_reach[statement->index] = !is_block_barrier(statement) && !(target && target < statement);
    }
    for (size_t i = kernel->statement_count; i-- > 0;)
        may_reach[i] = is_checked[i] || (may_reach[i] && may_reach[i + 1]);
    return may_reach;
}

// That is the start of each basic block outside the loops.
bool renews_checks(const struct emitter *e, const struct statement *statement) {
    if (e->function != e->kernel->functions[0] || statement->is_in_loop ||
        statement == e->function->statements)
        return false;
    return statement[-1].block != statement->block || statement[-1].label;
}

// THREAD is 0 in the light version.
void emit_version_of_caller(struct emitter *e, const char *light) {
    emit(e, "@%s bra %s", emit_value(e, TYPE_PRED, "setp.eq.u64", "%s, 0", THREAD), light);
}

const char *emit_choice_by_sample(struct emitter *e, const char *light) {
    const char *full = new_label(e);
    emit(e, "@%s bra.uni %s", emit_is_block_sampled(e), full);
    emit(e, "@%s bra.uni %s", emit_is_narrow(e), light);
    return full;
}

void emit_start_of_full_version(struct emitter *e, const char *full) {
    emit_label(e, full);
    emit(e, ".reg .b32 %s; selp.b32 %s, %d, %d, %s", BARRIERS_LEFT, BARRIERS_LEFT, RACE_NARROW_BARRIERS,
         INT32_MAX, emit_is_narrow(e));
    emit(e, "mov.b64 %s, 1", THREAD);
}

void emit_barrier_count(struct emitter *e, const struct statement *statement) {
    if (is_block_barrier(statement) && !statement->guard && e->function == e->kernel->functions[0])
        emit(e, "sub.s32 %s, %s, 1", BARRIERS_LEFT, BARRIERS_LEFT);
}

const char *emit_has_checked_enough(struct emitter *e) {
    return emit_value(e, TYPE_PRED, "setp.le.s32", "%s, 0", BARRIERS_LEFT);
}

static bool may_be_live_at(const struct reg *reg, const struct statement *statement) {
    bool is_written = false;
    bool is_read = false;
    for (const struct reference *write = reg->writes; write; write = write->next)
        is_written |= write->statement->index < statement->index;
    for (const struct reference *read = reg->reads; read; read = read->next)
        is_read |= read->statement->index > statement->index;
    return is_written && is_read;
}

// To ptxas each register gets a new value here. Otherwise one that the full version spills would be spilled
// in the light version too.
void emit_change_of_version(struct emitter *e, const struct label *label) {
    for (size_t i = e->function->first_register; i < e->function->end_of_registers; i++) {
        const struct reg *reg = e->kernel->registers[i];
        if ((reg->size == 4 || reg->size == 8) && !reg->is_parameter && may_be_live_at(reg, label->statement))
            emit(e, "mov.b%u %s, %s", 8 * reg->size, reg->name, emit_opaque(e, reg->name, reg->size));
    }
    emit(e, "mov.b64 %s, 0; bra.uni %s%s", THREAD, label->name, LIGHT_SUFFIX);
}
