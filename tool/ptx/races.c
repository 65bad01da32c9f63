// Checks for races within a launch, and for threads of a block at different barriers.
//
// Each thread keeps a clock that counts its barriers and warp syncs, and hands it to the runtime with each
// watched access (device/race_shadow.h). The shadow lies in global memory, so the copy needs no more shared
// memory and no barrier of its own. Only a sample is checked (struct race_parameters); the rest costs a test
// and a branch.
#include "tool/ptx/device/race_site.h"

#include "tool/ptx/pass.h"
#include "tool/ptx/region.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/synchronization.h"
#include "tool/ptx/tracking.h"
#include "tool/ptx/versions.h"
#include "tool/ptx/watched.h"

// The thread's clock.
#define BARRIERS "%cg_barriers"
#define WARP_SYNCS "%cg_warp_syncs"
#define PARTIAL_SYNCS "%cg_partial_syncs"
#define CLOCK BARRIERS, WARP_SYNCS, PARTIAL_SYNCS
// How many more checks it may make in this loop, and how many in a new one. Outside the sample, none.
#define SHARED_LEFT "%cg_shared_left"
#define GLOBAL_LEFT "%cg_global_left"
#define SHARED_CHECKS "%cg_shared_checks"
#define GLOBAL_CHECKS "%cg_global_checks"
#define MULTIPLIER "%cg_multiplier"
#define SAMPLE_BITS "%cg_sample_bits"
#define STORED "$cg_stored"

#define THREAD_FIELD(e, field) FORMAT(e, "[%s+%zu]", THREAD, offsetof(struct race_thread, field))

enum {
    // A large buffer is sampled in parts of 4 KiB. Blocks tend to meet at round
    // offsets, so parts do not.
    PART_BITS = 12,
    PART_SHIFT = 2400,
    MOST_ROOTS_COMPARED = 24,
};

struct races {
    struct watches watches;

    bool has_loops, has_calls, compares_barriers, knows_aliases;
    // Volatile code may rely on its lanes running in step, so they must not part between two versions of a
    // region.
    bool may_need_lockstep;
    enum race_distance global_distance;
};

static bool is_in_kernel(const struct emitter *e) { return e->function == e->kernel->functions[0]; }

// As __syncthreads() gives. All threads of the block must run the same one.
static bool is_aligned_barrier(const struct statement *statement) {
    return is_block_barrier(statement) &&
           (is_instruction(statement, "bar") || has_modifier(statement, "aligned"));
}

static void *prepare(struct emitter *e) {
    const struct kernel *kernel = e->kernel;
    struct races *races = POOL_NEW(e->pool, struct races, 1);
    *races = (struct races){choose_watches(e->origins), .global_distance = RACE_IN_WARP};
    size_t barrier_count = 0;
    bool has_roles = false;
    bool has_guarded_store = false;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        barrier_count += is_aligned_barrier(statement);
        has_roles |= gives_warps_roles(statement);
        has_guarded_store |= statement->guard && is_instruction(statement, "st") &&
                             instruction_space(statement) == SPACE_GLOBAL;
        races->may_need_lockstep |= has_modifier(statement, "volatile");
        races->has_loops |= statement->is_in_loop;
        races->has_calls |= statement->callee && statement->callee->symbol->is_defined;
        // Syncs of part of a warp are followed only in the sampled blocks.
        if (is_warp_sync(statement) && !has_full_mask(statement)) races->global_distance = RACE_IN_BLOCK;
    }
    // Triton gives several threads of a block the same element. All load it, and a predicate picks one to
    // store it.
    if (has_guarded_store) races->global_distance = RACE_IN_GRID;
    races->compares_barriers = barrier_count > 1 && !has_roles;
    races->knows_aliases = e->origins->given_root_count <= MOST_ROOTS_COMPARED &&
                           !(e->origins->other_uses & (USE_WRITE | USE_ATOMIC));
    return races->watches.shared_grain || races->watches.global_grain || races->compares_barriers ? races
                                                                                                  : NULL;
}

static void emit_sample(struct emitter *e) {
    emit(e, "mov.b32 %s, %s", MULTIPLIER, LAUNCH_FIELD(e, TYPE_B32, races.multiplier));
    emit(e, "mov.b32 %s, %s", SAMPLE_BITS, LAUNCH_FIELD(e, TYPE_B32, races.buffer_bits));
    const char *is_on =
        emit_value(e, TYPE_PRED, "setp.ne.u64", "%s, 0", LAUNCH_FIELD(e, TYPE_B64, races.shadow));
    is_on = emit_value(e, TYPE_PRED, "setp.lt.and.u64", "%s, %d, %s", emit_block_number(e),
                       1 << RACE_BLOCK_BITS, is_on);
    const char *checks = emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s",
                                    LAUNCH_FIELD(e, TYPE_B32, races.checks_per_loop), is_on);
    emit(e, "selp.b32 %s, %s, 0, %s", SHARED_CHECKS, checks, emit_is_block_sampled(e));
    emit(e, "selp.b32 %s, %s, %s, %s", GLOBAL_CHECKS, SHARED_CHECKS, checks, emit_is_narrow(e));
}

static void renew_checks(struct emitter *e) {
    emit(e, "mov.b32 %s, %s; mov.b32 %s, %s", SHARED_LEFT, SHARED_CHECKS, GLOBAL_LEFT, GLOBAL_CHECKS);
}

// Moves the thread's registers to or from its memory, around a call.
static void pass_state(struct emitter *e, bool is_stored) {
    static const struct field {
        const char *name;
        int bits;
        size_t offset;
    } fields[] = {{PARTIAL_SYNCS, 64, offsetof(struct race_thread, partial_syncs)},
                  {WARP_SYNCS, 32, offsetof(struct race_thread, warp_syncs)},
                  {BARRIERS, 32, offsetof(struct race_thread, barriers)},
                  {SHARED_LEFT, 32, offsetof(struct race_thread, shared_checks_left)},
                  {GLOBAL_LEFT, 32, offsetof(struct race_thread, global_checks_left)}};
    FOR_EACH_ITEM (field, fields) {
        if (is_stored)
            emit(e, "st.b%d [%s+%zu], %s", field->bits, THREAD, field->offset, field->name);
        else
            emit(e, "ld.b%d %s, [%s+%zu]", field->bits, field->name, THREAD, field->offset);
    }
}

static bool is_written(const struct root *root) { return root->described.uses & (USE_WRITE | USE_ATOMIC); }

// Reads through a root need no check unless its block is written through another.
static const char *alias_name(struct emitter *e, const struct root *root) {
    return FORMAT(e, "%%cg_is_aliased_%zu", root->index);
}

static void find_aliases(struct emitter *e) {
    struct root **roots = e->origins->roots;
    for (size_t i = 0; i < e->origins->given_root_count; i++) {
        if (is_written(roots[i])) continue;
        const char *name = alias_name(e, roots[i]);
        const char *start = ROOT_FIELD(e, roots[i], start);
        emit(e, ".reg .pred %s; mov.pred %s, 0", name, name);
        for (size_t j = 0; j < e->origins->given_root_count; j++)
            if (is_written(roots[j]))
                emit(e, "setp.eq.or.u64 %s, %s, %s, %s", name, start, ROOT_FIELD(e, roots[j], start), name);
    }
}

static void enter(struct emitter *e, void *state) {
    const struct races *races = state;
    emit(e, ".reg .b64 %s; .reg .b32 %s, %s, %s, %s, %s, %s, %s, %s; .local .align 16 .b8 %s[%d]",
         PARTIAL_SYNCS, BARRIERS, WARP_SYNCS, SHARED_LEFT, GLOBAL_LEFT, SHARED_CHECKS, GLOBAL_CHECKS,
         MULTIPLIER, SAMPLE_BITS, STORED, RACE_WIDEST_ACCESS);
    emit_sample(e);
    if (!is_in_kernel(e)) {
        pass_state(e, false);
        return;
    }
    emit(e, "mov.b32 %s, 0; mov.b32 %s, 0; mov.b64 %s, 0", CLOCK);
    renew_checks(e);
    if (races->knows_aliases) find_aliases(e);
    if (!races->has_calls && !races->watches.has_copies) return;
    size_t size =
        races->watches.has_copies ? sizeof(struct race_thread) : offsetof(struct race_thread, copies);
    emit(e, ".local .align 8 .b8 $cg_thread[%zu]; cvta.local.u64 %s, $cg_thread", size, THREAD);
    emit(e, "st.b32 %s, 0; st.b32 %s, 0", THREAD_FIELD(e, committed_groups), THREAD_FIELD(e, copy_count));
}

static void leave(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    if (!is_in_kernel(e) && is_instruction(statement, "ret")) pass_state(e, true);
}

// Code out of the usual path, which runs if the statement does and a condition holds.
struct detour {
    FILE *from;
    const char *end;
};

static const char *emit_nonzero(struct emitter *e, const char *value) {
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", value);
}

static struct detour begin_detour(struct emitter *e, const struct statement *statement,
                                  const char *condition) {
    const char *start = new_label(e);
    const char *end = new_label(e);
    emit(e, "@%s bra %s", condition, start);
    emit_label(e, end);
    FILE *from = emit_to(e, e->cold);
    emit_label(e, start);
    emit_line(e, statement->line);
    if (statement->guard)
        emit(e, "@%s%s bra %s", statement->guard_is_negated ? "" : "!", statement->guard->name, end);
    return (struct detour){from, end};
}

static void end_detour(struct emitter *e, const struct statement *statement, struct detour detour) {
    emit(e, "bra %s", detour.end);
    emit_to(e, detour.from);
    emit_line(e, statement->line);
}

// What a store writes, or where a copy reads, as two words. Storing it to local memory suits every type.
static void emit_stored_value(struct emitter *e, const struct watch *watch, const char *words[2]) {
    const struct statement *statement = watch->access.statement;
    words[0] = words[1] = "0";
    if (watch->kind == RACE_COPY) {
        struct access source = {statement, operand_at(statement, 1), SPACE_GLOBAL};
        words[0] = emit_address(e, &source);
    } else if (watch->kind == RACE_WRITE) {
        const char *vector = has_modifier(statement, "v2") ? ".v2" : "";
        if (has_modifier(statement, "v4")) vector = ".v4";
        if (has_modifier(statement, "v8")) vector = ".v8";
        emit(e, "st.local%s.%.*s [%s], %s", vector, SLICE(instruction_type(statement)), STORED,
             emit_operand(e, operand_at(statement, 1)));
        unsigned bits = (unsigned)smaller(watch->access.size * 8, 64);
        words[0] = emit_value(e, TYPE_B64, FORMAT(e, "ld.local.u%u", bits), "[%s]", STORED);
        if (watch->access.size > 8) words[1] = emit_value(e, TYPE_B64, "ld.local.u64", "[%s+8]", STORED);
    }
}

// An access with its operands.
struct target {
    const char *address;
    struct pointer_bounds bounds;
    const char *offset; // From the start of the bounds, in 64 bits.
};

static struct target emit_target(struct emitter *e, const struct access *access) {
    unsigned size = address_size(access);
    struct target target = {emit_address(e, access), emit_access_bounds(e, access)};
    const char *offset = emit_value(e, size == 8 ? TYPE_B64 : TYPE_B32, size == 8 ? "sub.u64" : "sub.u32",
                                    "%s, %s", target.address, target.bounds.start);
    target.offset = emit_resized(e, offset, size, 8);
    return target;
}

static void emit_check(struct emitter *e, const struct watch *watch, const struct target *target,
                       uint32_t description, struct detour detour) {
    const char *address = emit_resized(e, target->address, address_size(&watch->access), 8);
    bool is_shared = description & RACE_IS_SHARED;
    if (watch->access.space == SPACE_GENERIC)
        emit(e, "@!%s bra %s",
             emit_value(e, TYPE_PRED, is_shared ? "isspacep.shared" : "isspacep.global", "%s", address),
             detour.end);
    else
        address = emit_value(e, TYPE_B64, is_shared ? "cvta.shared.u64" : "cvta.global.u64", "%s", address);
    emit(e, "sub.u32 %s, %s, 1", is_shared ? SHARED_LEFT : GLOBAL_LEFT,
         is_shared ? SHARED_LEFT : GLOBAL_LEFT);
    const char *described = FORMAT(e, "%u", description);
    if (watch->kind == RACE_COPY)
        emit(e, "@!%s bra %s",
             emit_nonzero(e, CALL(e, NULL, "cudaguard_begin_copy", THREAD, described, target->address)),
             detour.end);
    const char *words[2];
    emit_stored_value(e, watch, words);
    CALL(e, NULL, "cudaguard_race", described, address, CLOCK, words[0], words[1], target->bounds.origin,
         target->offset);
}

// All but the space. 0 if there are too many sites.
static uint32_t describe(struct emitter *e, const struct watch *watch, uint32_t grain,
                         enum race_distance distance) {
    uint32_t site = site_for_access(e, &watch->access, "races");
    if (site >> RACE_SITE_BITS) return 0;
    e->sites[site].is_asynchronous = watch->kind == RACE_COPY;
    e->sites[site].follows_counter = watch->follows_counter;
    return site | watch->kind << RACE_ACCESS_SHIFT | watch->access.size << RACE_SIZE_SHIFT |
           (uint32_t)__builtin_ctz(grain) << RACE_GRAIN_SHIFT | distance << RACE_DISTANCE_SHIFT;
}

static void check_shared(struct emitter *e, const struct races *races, const struct watch *watch) {
    const struct statement *statement = watch->access.statement;
    // The whole warp reads a matrix, whichever lane gives each row's address.
    uint32_t description = describe(e, watch, races->watches.shared_grain,
                                    is_warp_sync(statement) ? RACE_IN_BLOCK : RACE_IN_WARP);
    if (!description) return;
    struct detour detour = begin_detour(e, statement, emit_nonzero(e, SHARED_LEFT));
    struct target target = emit_target(e, &watch->access);
    emit_check(e, watch, &target, description | RACE_IS_SHARED, detour);
    end_detour(e, statement, detour);
}

// For a root that the kernel only reads: a predicate that says if its block is written through another. Else
// NULL.
static const char *aliased_if(struct emitter *e, const struct races *races, const struct access *access) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    return races->knows_aliases && is_in_kernel(e) && root && is_given(root) && !is_written(root)
               ? alias_name(e, root)
               : NULL;
}

// Each doubling of a buffer halves the chance of a part. The first is always taken.
static const char *emit_is_sampled(struct emitter *e, const struct target *target, const char *condition) {
    const char *samples = emit_value(e, TYPE_B64, "shr.u64", "%s, %s", target->bounds.size, SAMPLE_BITS);
    const char *halvings =
        emit_value(e, TYPE_B32, "add.u32", "%s, 1", emit_value(e, TYPE_B32, "bfind.u64", "%s", samples));
    const char *threshold = emit_value(e, TYPE_B32, "shr.u32", "0xffffffff, %s", halvings);
    const char *shifted = emit_sum(e, target->offset, 8, PART_SHIFT);
    const char *part =
        emit_resized(e, emit_value(e, TYPE_B64, "shr.u64", "%s, %d", shifted, PART_BITS), 8, 4);
    const char *hash = emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %s", part, MULTIPLIER);
    return emit_value(e, TYPE_PRED, "setp.le.and.u32", "%s, %s, %s", hash, threshold, condition);
}

static void check_global(struct emitter *e, const struct races *races, const struct watch *watch) {
    const struct statement *statement = watch->access.statement;
    uint32_t description = describe(e, watch, races->watches.global_grain,
                                    watch->follows_counter ? RACE_IN_GRID : races->global_distance);
    if (!description) return;
    struct target target = emit_target(e, &watch->access);
    const char *is_wanted = emit_both(e, aliased_if(e, races, &watch->access), emit_nonzero(e, GLOBAL_LEFT));
    is_wanted = emit_value(e, TYPE_PRED, "setp.lt.and.u64", "%s, %s, %s", target.offset, target.bounds.size,
                           is_wanted);
    struct detour detour = begin_detour(e, statement, emit_is_sampled(e, &target, is_wanted));
    emit_check(e, watch, &target, description, detour);
    end_detour(e, statement, detour);
}

// The checks of an access with bounds go in the slow version of its region, so that threads outside the
// sample run the fast one unbroken. `access` stands for all those at fixed distances from it.
static const char *needs_slow_version(struct emitter *e, void *state, const struct access *access) {
    const struct races *races = state;
    const struct watch *watch = &races->watches.by_statement[access->statement->index];
    if (races->may_need_lockstep) return NULL;
    const struct root *root = provenance_of_access(e->origins, access).root;
    bool is_shared = (root ? root_space(root) : access->space) == SPACE_SHARED;
    // Outside a loop the count is about to be renewed.
    bool is_renewed = is_in_kernel(e) && !access->statement->is_in_loop;
    const char *is_wanted = NULL;
    if (races->watches.shared_grain && (is_shared || watch->in_shared))
        is_wanted = emit_nonzero(e, is_renewed ? SHARED_CHECKS : SHARED_LEFT);
    if (!watch->in_global) return is_wanted;

    const char *has_checks = emit_nonzero(e, is_renewed ? GLOBAL_CHECKS : GLOBAL_LEFT);
    const char *is_aliased = aliased_if(e, races, access);
    if (is_aliased) return emit_either(e, is_wanted, emit_both(e, is_aliased, has_checks));
    struct target target = emit_target(e, access);
    return emit_either(e, is_wanted, emit_is_sampled(e, &target, has_checks));
}

static void count_warp_sync(struct emitter *e, const struct statement *statement) {
    const char *guard = guard_prefix(e, statement);
    if (!has_full_mask(statement)) {
        const char *mask =
            emit_value(e, TYPE_B32, "mov.b32", "%s", emit_operand(e, warp_sync_mask(statement)));
        const char *is_partial = emit_value(e, TYPE_PRED, "setp.ne.and.u32", "%s, 0xffffffff, %s", mask,
                                            emit_nonzero(e, SHARED_CHECKS));
        struct detour detour = begin_detour(e, statement, is_partial);
        emit(e, "mov.b64 %s, %s", PARTIAL_SYNCS, CALL(e, NULL, "cudaguard_sync_lanes", mask, PARTIAL_SYNCS));
        end_detour(e, statement, detour);
        const char *is_whole = emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0xffffffff", mask);
        if (statement->guard)
            is_whole = emit_value(e, TYPE_PRED, "and.pred", "%s, %s", is_whole,
                                  emit_happens(e, &(struct access){statement}));
        guard = FORMAT(e, "@%s ", is_whole);
    }
    emit(e, "%sadd.sat.s32 %s, %s, 1; %smov.b64 %s, 0", guard, WARP_SYNCS, WARP_SYNCS, guard, PARTIAL_SYNCS);
}

static void visit_barrier(struct emitter *e, const struct statement *statement, bool is_leaving) {
    uint32_t site = site_for(e, statement, "barrier", (struct ptx_site){.action = SITE_OTHER});
    if (site >> RACE_SITE_BITS) return;
    struct detour detour = begin_detour(e, statement, emit_nonzero(e, SHARED_LEFT));
    CALL(e, NULL, is_leaving ? "cudaguard_leave_barrier" : "cudaguard_arrive_at_barrier",
         FORMAT(e, "%u", site), BARRIERS);
    if (is_leaving) emit(e, "sub.u32 %s, %s, 1", SHARED_LEFT, SHARED_LEFT);
    end_detour(e, statement, detour);
}

static void follow_copies(struct emitter *e, const struct statement *statement) {
    if (has_modifier(statement, "bulk") || !has_modifier(statement, "commit_group wait_group wait_all"))
        return;
    struct detour detour = begin_detour(e, statement, emit_nonzero(e, SHARED_CHECKS));
    if (has_modifier(statement, "commit_group")) {
        const char *groups = emit_value(e, TYPE_B32, "ld.b32", "%s", THREAD_FIELD(e, committed_groups));
        emit(e, "st.b32 %s, %s", THREAD_FIELD(e, committed_groups),
             emit_value(e, TYPE_B32, "add.u32", "%s, 1", groups));
    } else {
        const char *pending =
            has_modifier(statement, "wait_all") ? "-1" : emit_operand(e, operand_at(statement, 0));
        CALL(e, NULL, "cudaguard_wait_for_copies", THREAD, pending, CLOCK);
    }
    end_detour(e, statement, detour);
}

static bool calls_own_function(const struct statement *statement) {
    return statement->callee && statement->callee->symbol->is_defined;
}

static bool begins_block(const struct statement *statement) {
    return statement != statement->function->statements &&
           (statement[-1].block != statement->block || statement[-1].label);
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    const struct races *races = state;
    const struct watch *watch = &races->watches.by_statement[statement->index];
    if (races->has_loops && is_in_kernel(e) && !statement->is_in_loop && begins_block(statement))
        renew_checks(e);
    if ((watch->in_shared || watch->in_global) &&
        (e->is_in_slow_version || races->may_need_lockstep || is_collective(statement) ||
         !needs_check(e, &watch->access))) {
        if (watch->in_shared) check_shared(e, races, watch);
        if (watch->in_global) check_global(e, races, watch);
    }
    if (is_warp_sync(statement)) count_warp_sync(e, statement);
    if (races->compares_barriers && is_aligned_barrier(statement)) visit_barrier(e, statement, false);
    if (calls_own_function(statement)) pass_state(e, true);
}

static void after(struct emitter *e, void *state, const struct statement *statement) {
    const struct races *races = state;
    if (calls_own_function(statement)) pass_state(e, false);
    if (races->watches.has_copies && is_instruction(statement, "cp")) follow_copies(e, statement);
    if (!is_block_barrier(statement)) return;
    if (races->compares_barriers && is_aligned_barrier(statement)) visit_barrier(e, statement, true);
    const char *guard = guard_prefix(e, statement);
    emit(e, "%sadd.sat.s32 %s, %s, 1", guard, BARRIERS, BARRIERS);
    emit(e, "%smov.b32 %s, 0; %smov.b64 %s, 0", guard, WARP_SYNCS, guard, PARTIAL_SYNCS);
}

const struct pass races_pass = {
    CHECK_RACES,       prepare, enter, leave, before, after, .needs_slow_version = needs_slow_version,
    .is_sampled = true};
