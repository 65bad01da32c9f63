#include "tool/ptx/watched.h"

#include "tool/ptx/barrier_intervals.h"
#include "tool/ptx/device/race_site.h"
#include "tool/ptx/harmless_reads.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/thinning.h"

enum { WANTED_WATCHES = 24, MOST_WATCHES = 96 };
enum { IN_SHARED = 1, IN_GLOBAL = 2 };

// Volatile and relaxed accesses, exchanges and compare-and-swaps are how threads race on purpose.
static bool can_watch(const struct access *access) {
    const struct statement *statement = access->statement;
    bool has_usual_size = access->size > 0 && access->size <= RACE_WIDEST_ACCESS;
    if (access->is_asynchronous)
        return is_instruction(statement, "cp") && access->space == SPACE_SHARED &&
               access->action == SITE_WRITE && (has_usual_size || has_modifier(statement, "bulk"));
    if (!has_usual_size) return false;
    if (access->action == SITE_ATOMIC) return !has_modifier(statement, "cas exch");
    return !access->is_strong && is_instruction(statement, "ld ldu st ldmatrix");
}

static unsigned possible_spaces(const struct origins *origins, const struct access *access) {
    struct provenance provenance = provenance_of_access(origins, access);
    enum space space = provenance.root ? root_space(provenance.root) : access->space;
    // Global memory is sampled by its bounds.
    unsigned global = provenance.kind == PROVENANCE_NONE ? 0 : IN_GLOBAL;
    if (provenance.root && provenance.root->described.kind == ROOT_PRIVATE_VARIABLE) return 0;
    if (space == SPACE_SHARED) return IN_SHARED;
    if (space == SPACE_GLOBAL) return global;
    return space == SPACE_GENERIC ? IN_SHARED | global : 0;
}

static enum race_access kind_of(const struct access *access) {
    if (access->is_asynchronous) return RACE_COPY;
    if (access->action == SITE_WRITE) return RACE_WRITE;
    if (access->action == SITE_READ) return is_compared(access->statement) ? RACE_COMPARED_READ : RACE_READ;
    if (has_modifier(access->statement, "min max and or")) return RACE_IDEMPOTENT;
    return has_modifier(access->statement, "cta") ? RACE_BLOCK_ATOMIC : RACE_ATOMIC;
}

// Searches, flags and graph algorithms compare what others may be changing in global memory, and are right
// with the old value or the new. Lost updates there still show, as writes that disagree.
static unsigned harmless_spaces(const struct origins *origins, const struct access *access,
                                enum race_access kind) {
    if (access->action != SITE_READ) return 0;
    if (may_be_speculative(origins, access)) return IN_SHARED | IN_GLOBAL;
    if (kind != RACE_COMPARED_READ) return 0;
    return is_written_back(access) ? IN_SHARED | IN_GLOBAL : IN_GLOBAL;
}

// The spaces in which the kernel may change anything.
static unsigned written_spaces(const struct origins *origins) {
    unsigned spaces = 0;
    FOR_EACH_IN_KERNEL (statement, origins->kernel) {
        struct access accesses[MAX_ACCESSES];
        if (statement_accesses(statement, accesses) > 0 && accesses->action != SITE_READ &&
            can_watch(accesses))
            spaces |= possible_spaces(origins, accesses);
    }
    return spaces;
}

// A bit for each shared variable that the access may be in. All dynamic arrays are one, and some others share
// a bit too.
static uint64_t shared_variables(const struct origins *origins, const struct watch *watch) {
    const struct root *root = provenance_of_access(origins, &watch->access).root;
    if (!root) return UINT64_MAX;
    return root->described.kind == ROOT_DYNAMIC_SHARED ? 1 : (uint64_t)2 << root->index % 63;
}

// A read of shared memory cannot race unless something changes its variable between the same barriers. Nor
// can an atomic among atomics. In a correct kernel that holds for most of them.
static void leave_out_ordered(const struct origins *origins, const size_t *intervals, struct watch *watches) {
    const struct kernel *kernel = origins->kernel;
    struct uses {
        uint64_t read, written, updated;
    } *by_interval = POOL_NEW(kernel->pool, struct uses, kernel->statement_count);
    uint64_t copied = 0; // No barrier orders a copy.
    for (size_t i = 0; i < kernel->statement_count; i++) {
        if (!watches[i].in_shared) continue;
        struct uses *uses = &by_interval[intervals[i]];
        uint64_t variables = shared_variables(origins, &watches[i]);
        if (watches[i].kind == RACE_COPY) copied |= variables;
        if (watches[i].access.action == SITE_READ) uses->read |= variables;
        if (watches[i].access.action == SITE_WRITE) uses->written |= variables;
        if (watches[i].access.action == SITE_ATOMIC) uses->updated |= variables;
    }
    for (size_t i = 0; i < kernel->statement_count; i++) {
        if (!watches[i].in_shared) continue;
        const struct uses *uses = &by_interval[intervals[i]];
        uint64_t others = watches[i].access.action == SITE_READ ? uses->updated : uses->read;
        watches[i].in_shared = (copied | uses->written | others) & shared_variables(origins, &watches[i]);
    }
}

// False if some runs of accesses are left out altogether.
static bool limit_watches(const struct origins *origins, struct watch *watches) {
    size_t count = origins->kernel->statement_count;
    bool *is_watched = POOL_NEW(origins->kernel->pool, bool, count);
    for (size_t i = 0; i < count; i++) is_watched[i] = watches[i].in_shared || watches[i].in_global;
    bool has_all_runs = thin_out(origins, is_watched, WANTED_WATCHES, MOST_WATCHES);
    for (size_t i = 0; i < count; i++)
        if (!is_watched[i]) watches[i] = (struct watch){0};
    return has_all_runs;
}

static void take_grain(uint32_t *grain, uint32_t size) {
    if (*grain == 0 || size < *grain) *grain = size;
}

static void find_grains(const struct kernel *kernel, struct watches *watches) {
    uint32_t finest = 0;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        const struct watch *watch = &watches->by_statement[statement->index];
        if (watch->in_global) take_grain(&watches->global_grain, watch->access.size);
        if (!watch->in_shared) continue;
        take_grain(&finest, watch->access.size);
        take_grain(&watches->shared_grains[watches->intervals[statement->index]], watch->access.size);
        watches->has_copies |= watch->kind == RACE_COPY;
    }
    watches->has_shared = finest;
    // Copies, and the threads of other blocks, reach across barriers.
    for (size_t i = 0; i < kernel->statement_count; i++)
        if (watches->shared_grains[i] && (watches->has_copies || watches->phases.shares_in_cluster))
            watches->shared_grains[i] = finest;
}

// An access that may follow a flag is still judged in part, and remembered for others.
static struct watch watch_for(const struct origins *origins, struct watches *watches,
                              const struct access *access, unsigned written) {
    const struct statement *statement = access->statement;
    const struct flag_order *order = &watches->flag_order[statement->index];
    enum race_access kind = kind_of(access);
    unsigned spaces = possible_spaces(origins, access) & written & ~harmless_spaces(origins, access, kind);
    struct watch watch = {*access, .kind = kind};
    // Of a bulk copy, just the start is checked.
    if (has_modifier(statement, "bulk")) watch.access.size = RACE_WIDEST_ACCESS;

    bool is_copy_unfollowed = kind == RACE_COPY && watches->has_waits && watches->phases.kind != WAIT_PHASES;
    unsigned learned =
        spaces == IN_SHARED && !watches->phases.shares_in_cluster ? LEARNED_SINCE_BARRIER : LEARNED;
    watches->has_unwatched_accesses |=
        spaces && (order->acquired & learned || order->follows_wait || is_copy_unfollowed);
    bool may_be_relaxed = bypasses_first_cache(statement) && (order->acquired || order->released);
    bool may_poll = statement->is_in_loop && order->acquired && (order->gained || kind == RACE_COMPARED_READ);
    if (is_copy_unfollowed || may_be_relaxed || may_poll) spaces = 0;
    watch.in_shared = spaces & IN_SHARED;
    watch.in_global = spaces & IN_GLOBAL;
    return watch;
}

struct watches choose_watches(const struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    struct watches watches = {POOL_NEW(kernel->pool, struct watch, kernel->statement_count),
                              .intervals = find_barrier_intervals(kernel),
                              .shared_grains = POOL_NEW(kernel->pool, uint32_t, kernel->statement_count)};
    FOR_EACH_IN_KERNEL (statement, kernel) {
        watches.has_waits |= is_wait(statement);
        // Warpgroups hand over through shared memory and hold their registers in ways that a check would
        // upset.
        watches.has_unwatched_accesses |= is_instruction(statement, "wgmma tcgen05 setmaxnreg");
    }
    if (watches.has_unwatched_accesses) return watches;

    watches.phases = find_phases(kernel);
    watches.flag_order = find_flag_order(origins, &watches.phases);
    unsigned written = written_spaces(origins);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct access accesses[MAX_ACCESSES];
        watches.has_flags |= watches.flag_order[statement->index].gained != 0;
        if (statement_accesses(statement, accesses) > 0 && can_watch(accesses))
            watches.by_statement[statement->index] = watch_for(origins, &watches, accesses, written);
    }
    if (!watches.phases.shares_in_cluster)
        leave_out_ordered(origins, watches.intervals, watches.by_statement);
    watches.has_unwatched_accesses |= !limit_watches(origins, watches.by_statement);
    find_grains(kernel, &watches);
    return watches;
}
