// Checks for races within a launch, and for threads of a block at different barriers.
//
// Each thread keeps a clock that counts its synchronization (clock.h), and hands it to the runtime with each
// watched access (device/race_shadow.h). The shadow lies in global memory, so the copy needs no more shared
// memory and no barrier of its own. Only a sample is checked (struct race_parameters); the rest costs a test
// and a branch.
#include "tool/ptx/device/race_site.h"

#include "tool/ptx/clock.h"
#include "tool/ptx/detour.h"
#include "tool/ptx/pass.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"
#include "tool/ptx/versions.h"

#include <inttypes.h>

// How many more checks it may make in this loop, and how many in a new one. Outside the sample, none.
#define SHARED_LEFT "%cg_shared_left"
#define GLOBAL_LEFT "%cg_global_left"
#define SHARED_CHECKS "%cg_shared_checks"
#define GLOBAL_CHECKS "%cg_global_checks"
#define STORED "$cg_stored"

// The first arguments of a function that uses the shadow.
#define SHADOW(e) LAUNCH_FIELD(e, TYPE_B64, races.shadow), LAUNCH_FIELD(e, TYPE_B32, races.launch)
#define THREAD_FIELD(e, field) FORMAT(e, "[%s+%zu]", THREAD, offsetof(struct race_thread, field))

enum {
    // A large buffer is sampled in parts of 4 KiB. Blocks tend to meet at round offsets, so parts do not.
    PART_BITS = 12,
    PART_SHIFT = 2400,
    MOST_ROOTS_COMPARED = 24,
};

struct races {
    struct watches watches;

    bool *is_compared;            // By statement.index: a barrier, while other threads could be at another.
    const bool *may_reach_shared; // See find_regions_with().
    bool has_calls, has_partial_syncs, knows_aliases;
    bool checks_in_light; // The light version checks the global memory that the kernel is known to write.
    enum race_distance global_distance;
};

static bool is_in_kernel(const struct emitter *e) { return e->function == e->kernel->functions[0]; }

static uint32_t barrier_site(struct emitter *e, const struct statement *statement) {
    return site_for(e, statement, "barrier", (struct ptx_site){.action = SITE_OTHER});
}

// The shadow has room only for the first RACE_SITES, so ours come before those of the other checks.
static void number_sites(struct emitter *e, const struct races *races) {
    FOR_EACH_IN_KERNEL (statement, e->kernel) {
        const struct watch *watch = &races->watches.by_statement[statement->index];
        if (watch->in_shared || watch->in_global) site_for_access(e, &watch->access, "races");
    }
    FOR_EACH_IN_KERNEL (statement, e->kernel)
        if (races->is_compared[statement->index]) barrier_site(e, statement);
}

// Fills in is_compared. False if no barrier needs it.
static bool choose_barriers(const struct kernel *kernel, struct races *races) {
    const size_t *intervals = races->watches.intervals;
    size_t *counts = POOL_NEW(kernel->pool, size_t, kernel->statement_count);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        if (gives_warps_roles(statement)) return false;
        counts[intervals[statement->index]] += is_aligned_barrier(statement);
    }
    bool has_any = false;
    FOR_EACH_IN_KERNEL (statement, kernel)
        if (is_aligned_barrier(statement) && counts[intervals[statement->index]] > 1)
            has_any = races->is_compared[statement->index] = true;
    return has_any;
}

static bool is_written(const struct root *root) { return root->described.uses & (USE_WRITE | USE_ATOMIC); }

// Reads through such a root need no check unless its block is written through another. NULL if it is none.
static const struct root *read_only_root(const struct emitter *e, const struct races *races,
                                         const struct access *access) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    return races->knows_aliases && root && is_given(root) && !is_written(root) ? root : NULL;
}

static bool is_watched_without_alias(const struct emitter *e, const struct races *races,
                                     const struct watch *watch) {
    return watch->in_global && !read_only_root(e, races, &watch->access);
}

// The light version keeps only a simple clock, and has no check in a loop, which would cost it registers.
static bool can_check_in_light(const struct emitter *e, const struct races *races) {
    const struct watches *watches = &races->watches;
    FOR_EACH_IN_KERNEL (statement, e->kernel)
        if (statement->is_in_loop &&
            is_watched_without_alias(e, races, &watches->by_statement[statement->index]))
            return false;
    return watches->global_grain && !races->has_calls && !races->has_partial_syncs && !watches->has_flags &&
           watches->phases.kind == NO_PHASES;
}

static void *prepare(struct emitter *e) {
    const struct kernel *kernel = e->kernel;
    struct races *races = POOL_NEW(e->pool, struct races, 1);
    *races = (struct races){choose_watches(e->origins), POOL_NEW(e->pool, bool, kernel->statement_count),
                            .global_distance = RACE_IN_WARP};
    bool has_guarded_store = false;
    bool *is_in_shared = POOL_NEW(e->pool, bool, kernel->statement_count);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        is_in_shared[statement->index] = races->watches.by_statement[statement->index].in_shared;
        has_guarded_store |= statement->guard && is_instruction(statement, "st") &&
                             instruction_space(statement) == SPACE_GLOBAL;
        races->has_calls |= statement->callee && statement->callee->symbol->is_defined;
        races->has_partial_syncs |= is_warp_sync(statement) && !has_full_mask(statement);
    }
    // Triton gives several threads of a block the same element: all load it, and a predicate picks one to
    // store it. And waits are followed only in the sampled blocks.
    if (has_guarded_store || races->watches.phases.kind == WAIT_PHASES) races->global_distance = RACE_IN_GRID;
    races->knows_aliases = e->origins->given_root_count <= MOST_ROOTS_COMPARED &&
                           !(e->origins->other_uses & (USE_WRITE | USE_ATOMIC));
    if (!choose_barriers(kernel, races) && !races->watches.has_shared && !races->watches.global_grain)
        return NULL;
    races->may_reach_shared = find_regions_with(kernel, is_in_shared);
    races->checks_in_light = can_check_in_light(e, races);
    number_sites(e, races);
    return races;
}

static const char *emit_has_shadow(struct emitter *e) {
    const char *has_shadow =
        emit_value(e, TYPE_PRED, "setp.ne.u64", "%s, 0", LAUNCH_FIELD(e, TYPE_B64, races.shadow));
    return emit_value(e, TYPE_PRED, "setp.lt.and.u64", "%s, %d, %s", emit_block_number(e),
                      1 << RACE_BLOCK_BITS, has_shadow);
}

static void emit_sample(struct emitter *e) {
    const char *checks = emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s",
                                    LAUNCH_FIELD(e, TYPE_B32, races.checks_per_loop), emit_has_shadow(e));
    emit(e, "mov.b32 %s, %s", SHARED_CHECKS, emit_shared_checks(e, checks));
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
                  {PHASE, 64, offsetof(struct race_thread, phase)},
                  {FLAGS, 32, offsetof(struct race_thread, flags)},
                  {ARRIVALS, 32, offsetof(struct race_thread, arrivals)},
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

static const char *alias_name(struct emitter *e, const struct root *root) {
    return FORMAT(e, "%%cg_is_aliased_%zu", root->index);
}

static const char *emit_is_aliased(struct emitter *e, const struct root *root) {
    const char *start = ROOT_FIELD(e, root, start);
    const char *any = emit_value(e, TYPE_PRED, "mov.pred", "0");
    for (size_t i = 0; i < e->origins->given_root_count; i++)
        if (is_written(e->origins->roots[i]))
            any = emit_value(e, TYPE_PRED, "setp.eq.or.u64", "%s, %s, %s", start,
                             ROOT_FIELD(e, e->origins->roots[i], start), any);
    return any;
}

static void find_aliases(struct emitter *e) {
    for (size_t i = 0; i < e->origins->given_root_count; i++) {
        const struct root *root = e->origins->roots[i];
        if (is_written(root)) continue;
        emit(e, ".reg .pred %s; mov.pred %s, %s", alias_name(e, root), alias_name(e, root),
             emit_is_aliased(e, root));
    }
}

static void enter(struct emitter *e, void *state) {
    const struct races *races = state;
    emit(e, ".reg .b32 %s, %s, %s, %s; .local .align 16 .b8 %s[%d]", SHARED_LEFT, GLOBAL_LEFT, SHARED_CHECKS,
         GLOBAL_CHECKS, STORED, RACE_WIDEST_ACCESS);
    declare_clock(e);
    emit_sample(e);
    if (!is_in_kernel(e)) {
        pass_state(e, false);
        return;
    }
    renew_checks(e);
    if (races->knows_aliases) find_aliases(e);
    if (!races->has_calls && !races->watches.has_copies) return;
    size_t size =
        races->watches.has_copies ? sizeof(struct race_thread) : offsetof(struct race_thread, copies);
    emit(e, ".local .align 8 .b8 $cg_thread[%zu]; cvta.local.u64 %s, $cg_thread", size, THREAD);
    emit(e, "st.b32 %s, 0; st.b32 %s, 0", THREAD_FIELD(e, committed_groups), THREAD_FIELD(e, copy_count));
}

static void leave(struct emitter *e, void *state, const struct statement *statement) {
    const struct races *races = state;
    if (!is_in_kernel(e) && is_instruction(statement, "ret")) pass_state(e, true);
    // The light version would not say when it does.
    if (statement->label && races->watches.has_flags) emit_signal(e, statement);
}

// Going through local memory suits every type, and ptxas does without it where it can.
static void keep_stored_value(struct emitter *e, const struct statement *store) {
    const char *vector = has_modifier(store, "v2") ? ".v2" : "";
    if (has_modifier(store, "v4")) vector = ".v4";
    if (has_modifier(store, "v8")) vector = ".v8";
    emit(e, "st.local%s.%.*s [%s], %s", vector, SLICE(instruction_type(store)), STORED,
         emit_operand(e, operand_at(store, 1)));
}

// What a store writes to the granule that is `first` bytes into it, or where a copy reads that from.
static const char *emit_granule_value(struct emitter *e, const struct watch *watch, uint32_t grain,
                                      const char *first) {
    const struct statement *statement = watch->access.statement;
    struct access source = {statement, operand_at(statement, 1), SPACE_GLOBAL};
    if (watch->kind == RACE_COPY)
        return emit_value(e, TYPE_B64, "add.u64", "%s, %s", emit_address(e, &source), first);
    if (watch->kind != RACE_WRITE) return "0";
    const char *at = STORED;
    if (watch->access.size > grain)
        at = emit_value(e, TYPE_B64, "add.u64", "%s, %s", emit_value(e, TYPE_B64, "mov.u64", "%s", STORED),
                        first);
    const char *low = emit_value(e, TYPE_B64, FORMAT(e, "ld.local.u%zu", 8 * smaller(grain, 8)), "[%s]", at);
    if (grain <= 8) return low;
    const char *high = emit_value(e, TYPE_B64, "ld.local.u64", "[%s+8]", at);
    return emit_value(e, TYPE_B64, "xor.b64", "%s, %s", low,
                      emit_value(e, TYPE_B64, "mul.lo.u64", "%s, %" PRIu64, high, RACE_FOLDING_FACTOR));
}

// Where blocks reach each other's shared memory, the phase goes with a number for the block that holds the
// generic `address`. NULL stands for the thread's own.
static const char *emit_shared_phase(struct emitter *e, const struct races *races, const char *address) {
    if (!races->watches.phases.shares_in_cluster) return PHASE;
    const char *cluster = "0";
    for (const char *axis = "zyx"; *axis; axis++)
        cluster = emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %s, %s",
                             emit_value(e, TYPE_B32, "mov.u32", "%%nclusterid.%c", *axis), cluster,
                             emit_value(e, TYPE_B32, "mov.u32", "%%clusterid.%c", *axis));
    const char *rank = address ? emit_value(e, TYPE_B32, "getctarank.u64", "%s", address)
                               : emit_value(e, TYPE_B32, "mov.u32", "%%cluster_ctarank");
    const char *owner = emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %s, %s", cluster,
                                   emit_value(e, TYPE_B32, "mov.u32", "%%cluster_nctarank"), rank);
    return emit_value(e, TYPE_B64, "mov.b64", "{%s, %s}", emit_resized(e, PHASE, 8, 4), owner);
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

// Leaves the detour unless the access is in that space.
static const char *emit_generic_address(struct emitter *e, const struct access *access, const char *address,
                                        const char *space, struct detour detour) {
    address = emit_resized(e, address, address_size(access), 8);
    if (access->space != SPACE_GENERIC)
        return emit_value(e, TYPE_B64, FORMAT(e, "cvta.%s.u64", space), "%s", address);
    emit(e, "@!%s bra %s", emit_value(e, TYPE_PRED, FORMAT(e, "isspacep.%s", space), "%s", address),
         detour.end);
    return address;
}

// Without the space, and what is known only at run time.
static uint32_t describe(struct emitter *e, const struct races *races, const struct watch *watch,
                         uint32_t grain, enum race_distance distance) {
    const struct flag_order *order = &races->watches.flag_order[watch->access.statement->index];
    uint32_t site = site_for_access(e, &watch->access, "races");
    e->sites[site].is_asynchronous = watch->kind == RACE_COPY;
    e->sites[site].may_follow_flag = order->acquired;
    e->sites[site].released = (uint8_t)order->released;
    return site | watch->kind << RACE_ACCESS_SHIFT | order->released << RACE_RELEASED_SHIFT |
           (order->is_released_by_own_warp ? RACE_NEEDS_OWN_SIGNAL : 0) |
           watch->access.size << RACE_SIZE_SHIFT | (uint32_t)__builtin_ctz(grain) << RACE_GRAIN_SHIFT |
           distance << RACE_DISTANCE_SHIFT;
}

static const char *emit_with_acquired(struct emitter *e, const struct races *races, const char *description,
                                      bool is_for_one_block) {
    if (!races->watches.has_flags) return description;
    return emit_value(e, TYPE_B32, "mad.lo.u32", "%s, %d, %s", emit_acquired_scope(e, is_for_one_block),
                      1 << RACE_ACQUIRED_SHIFT, description);
}

// What differs between the checks in shared and in global memory.
struct check {
    const char *function, *left;
    uint32_t grain;
    const char *description, *address, *phase;
};

static void emit_check(struct emitter *e, const struct watch *watch, const struct target *target,
                       struct check check) {
    const char *first = emit_value(e, TYPE_B64, "mov.b64", "0");
    const char *again = new_label(e);
    if (!e->is_light) emit(e, "sub.u32 %s, %s, 1", check.left, check.left);
    if (watch->kind == RACE_WRITE) keep_stored_value(e, watch->access.statement);
    emit_label(e, again);
    if (watch->access.size > check.grain) emit(e, ".pragma \"nounroll\"");
    CALL(e, NULL, check.function, SHADOW(e), check.description,
         emit_value(e, TYPE_B64, "add.u64", "%s, %s", check.address, first),
         emit_granule_value(e, watch, check.grain, first), BARRIERS, WARP_SYNCS, PARTIAL_SYNCS, check.phase,
         target->bounds.origin, target->offset);
    if (watch->access.size <= check.grain) return;
    emit(e, "add.u64 %s, %s, %u", first, first, check.grain);
    emit(e, "@%s bra %s", emit_value(e, TYPE_PRED, "setp.lt.u64", "%s, %u", first, watch->access.size),
         again);
}

static void check_shared(struct emitter *e, const struct races *races, const struct watch *watch) {
    const struct statement *statement = watch->access.statement;
    uint32_t grain = races->watches.shared_grains[races->watches.intervals[statement->index]];
    // The whole warp reads a matrix, whichever lane gives each row's address.
    uint32_t description =
        describe(e, races, watch, grain, is_warp_sync(statement) ? RACE_IN_BLOCK : RACE_IN_WARP);
    bool is_in_cluster = races->watches.phases.shares_in_cluster;
    description |= RACE_IS_SHARED | (is_in_cluster ? RACE_IN_CLUSTER : 0);
    struct detour detour = begin_detour(e, statement, emit_nonzero(e, SHARED_LEFT));
    struct target target = emit_target(e, &watch->access);
    const char *address = emit_generic_address(e, &watch->access, target.address,
                                               is_in_cluster ? "shared::cluster" : "shared", detour);
    // No group holds a bulk copy.
    if (watch->kind == RACE_COPY && !has_modifier(statement, "bulk")) {
        const char *is_kept =
            CALL(e, NULL, "cudaguard_begin_copy", THREAD, FORMAT(e, "%u", description), target.address);
        emit(e, "@!%s bra %s", emit_nonzero(e, is_kept), detour.end);
    }
    emit_check(e, watch, &target,
               (struct check){is_in_cluster ? "cudaguard_race_in_cluster" : "cudaguard_race_in_shared",
                              SHARED_LEFT, grain,
                              emit_with_acquired(e, races, FORMAT(e, "%u", description), !is_in_cluster),
                              address, emit_shared_phase(e, races, address)});
    end_detour(e, statement, detour);
}

// For a read-only root: a predicate that says if its block is written through another. Else NULL.
static const char *aliased_if(struct emitter *e, const struct races *races, const struct access *access) {
    const struct root *root = read_only_root(e, races, access);
    return root && is_in_kernel(e) ? alias_name(e, root) : NULL;
}

// Each doubling of a buffer halves the chance of a part. The first is always taken.
static const char *emit_is_sampled(struct emitter *e, const struct target *target, const char *condition) {
    const char *samples = emit_value(e, TYPE_B64, "shr.u64", "%s, %s", target->bounds.size,
                                     LAUNCH_FIELD(e, TYPE_B32, races.buffer_bits));
    const char *halvings =
        emit_value(e, TYPE_B32, "add.u32", "%s, 1", emit_value(e, TYPE_B32, "bfind.u64", "%s", samples));
    const char *threshold = emit_value(e, TYPE_B32, "shr.u32", "0xffffffff, %s", halvings);
    const char *shifted = emit_sum(e, target->offset, 8, PART_SHIFT);
    const char *part =
        emit_resized(e, emit_value(e, TYPE_B64, "shr.u64", "%s, %d", shifted, PART_BITS), 8, 4);
    const char *hash =
        emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %s", part, LAUNCH_FIELD(e, TYPE_B32, races.multiplier));
    return emit_value(e, TYPE_PRED, "setp.le.and.u32", "%s, %s, %s", hash, threshold, condition);
}

static const char *emit_global_description(struct emitter *e, const struct races *races,
                                           const struct watch *watch) {
    uint32_t grain = races->watches.global_grain;
    uint32_t description = describe(e, races, watch, grain, races->global_distance);
    if (!races->has_partial_syncs || races->global_distance != RACE_IN_WARP)
        return FORMAT(e, "%u", description);
    // Syncs of part of a warp are followed only in the sampled blocks.
    return emit_value(e, TYPE_B32, "selp.b32", "%u, %u, %s", description,
                      describe(e, races, watch, grain, RACE_IN_BLOCK), emit_nonzero(e, SHARED_CHECKS));
}

static const char *emit_is_in_sampled_part(struct emitter *e, const struct target *target,
                                           const char *condition) {
    return emit_is_sampled(e, target,
                           emit_value(e, TYPE_PRED, "setp.lt.and.u64", "%s, %s, %s", target->offset,
                                      target->bounds.size, condition));
}

static void finish_global_check(struct emitter *e, const struct races *races, const struct watch *watch,
                                struct target target, struct detour detour) {
    emit_check(e, watch, &target,
               (struct check){"cudaguard_race_in_global", GLOBAL_LEFT, races->watches.global_grain,
                              emit_with_acquired(e, races, emit_global_description(e, races, watch), false),
                              emit_generic_address(e, &watch->access, target.address, "global", detour),
                              races->watches.phases.kind == WAIT_PHASES ? "0" : PHASE});
    end_detour(e, watch->access.statement, detour);
}

static void check_global(struct emitter *e, const struct races *races, const struct watch *watch) {
    struct target target = emit_target(e, &watch->access);
    const char *is_wanted = emit_both(e, aliased_if(e, races, &watch->access), emit_nonzero(e, GLOBAL_LEFT));
    finish_global_check(
        e, races, watch, target,
        begin_detour(e, watch->access.statement, emit_is_in_sampled_part(e, &target, is_wanted)));
}

// `access` stands for all those at fixed distances from it.
static const char *needs_slow_version(struct emitter *e, void *state, const struct access *access) {
    const struct races *races = state;
    const struct watch *watch = &races->watches.by_statement[access->statement->index];
    const struct root *root = provenance_of_access(e->origins, access).root;
    bool is_shared = (root ? root_space(root) : access->space) == SPACE_SHARED;
    // Outside a loop the count is about to be renewed.
    bool is_renewed = is_in_kernel(e) && !access->statement->is_in_loop;
    const char *is_wanted = NULL;
    if (watch->in_shared || (is_shared && races->may_reach_shared[access->statement->index]))
        is_wanted = emit_nonzero(e, is_renewed ? SHARED_CHECKS : SHARED_LEFT);
    if (!watch->in_global) return is_wanted;

    const char *has_checks = emit_nonzero(e, is_renewed ? GLOBAL_CHECKS : GLOBAL_LEFT);
    const char *is_aliased = aliased_if(e, races, access);
    if (is_aliased) return emit_either(e, is_wanted, emit_both(e, is_aliased, has_checks));
    struct target target = emit_target(e, access);
    return emit_either(e, is_wanted, emit_is_sampled(e, &target, has_checks));
}

static void visit_barrier(struct emitter *e, const struct statement *statement, bool is_leaving) {
    uint32_t site = barrier_site(e, statement);
    if (site >> RACE_SITE_BITS) return;
    struct detour detour = begin_detour(e, statement, emit_nonzero(e, SHARED_LEFT));
    CALL(e, NULL, is_leaving ? "cudaguard_leave_barrier" : "cudaguard_arrive_at_barrier", SHADOW(e),
         FORMAT(e, "%u", site), BARRIERS);
    if (is_leaving) emit(e, "sub.u32 %s, %s, 1", SHARED_LEFT, SHARED_LEFT);
    end_detour(e, statement, detour);
}

static void follow_copies(struct emitter *e, const struct races *races, const struct statement *statement) {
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
        CALL(e, NULL, "cudaguard_wait_for_copies", SHADOW(e), THREAD, pending, BARRIERS, WARP_SYNCS,
             PARTIAL_SYNCS, emit_shared_phase(e, races, NULL));
    }
    end_detour(e, statement, detour);
}

static bool calls_own_function(const struct statement *statement) {
    return statement->callee && statement->callee->symbol->is_defined;
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    const struct races *races = state;
    const struct watch *watch = &races->watches.by_statement[statement->index];
    if (renews_checks(e, statement)) renew_checks(e);
    if ((watch->in_shared || watch->in_global) && is_checked_here(e, &watch->access)) {
        if (watch->in_shared) check_shared(e, races, watch);
        if (watch->in_global) check_global(e, races, watch);
    }
    emit_clock_before(e, &races->watches, statement, SHARED_CHECKS);
    if (races->is_compared[statement->index]) visit_barrier(e, statement, false);
    if (calls_own_function(statement)) pass_state(e, true);
}

static void after(struct emitter *e, void *state, const struct statement *statement) {
    const struct races *races = state;
    if (calls_own_function(statement)) pass_state(e, false);
    if (races->watches.has_copies && is_instruction(statement, "cp")) follow_copies(e, races, statement);
    if (races->is_compared[statement->index]) visit_barrier(e, statement, true);
    emit_clock_after(e, &races->watches, statement, SHARED_CHECKS);
}

static const char *needs_full_version(struct emitter *e, void *state) {
    const struct races *races = state;
    if (!races->checks_in_light) return races->watches.global_grain ? emit_always(e) : NULL;
    const char *any = NULL;
    for (size_t i = 0; races->knows_aliases && i < e->origins->given_root_count; i++)
        if (!is_written(e->origins->roots[i]))
            any = emit_either(e, any, emit_is_aliased(e, e->origins->roots[i]));
    return any;
}

static void enter_light(struct emitter *e, void *state) {
    (void)state;
    start_clock(e);
}

static void before_in_light(struct emitter *e, void *state, const struct statement *statement) {
    const struct races *races = state;
    const struct watch *watch = &races->watches.by_statement[statement->index];
    if (!races->checks_in_light || e->checks & CHECK_NARROWLY) return;
    if (is_watched_without_alias(e, races, watch)) {
        const char *is_wide = emit_value(e, TYPE_PRED, "not.pred", "%s", emit_is_narrow(e));
        struct detour detour = begin_detour(e, statement, is_wide);
        struct target target = emit_target(e, &watch->access);
        emit(e, "@!%s bra %s", emit_is_in_sampled_part(e, &target, emit_has_shadow(e)), detour.end);
        finish_global_check(e, races, watch, target, detour);
    }
    emit_clock_before(e, &races->watches, statement, "0");
    emit_clock_after(e, &races->watches, statement, "0");
}

const struct pass races_pass = {CHECK_RACES,
                                prepare,
                                enter,
                                leave,
                                before,
                                after,
                                NULL,
                                needs_slow_version,
                                .is_sampled = true,
                                needs_full_version,
                                enter_light,
                                before_in_light};
