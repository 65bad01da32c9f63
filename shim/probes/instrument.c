#include "probes/instrument.h"

#include "base/debugger.h"
#include "base/lock.h"
#include "check/kernel_race.h"
#include "common/options.h"
#include "device/copy_loader.h"
#include "device/shadows.h"
#include "probes/checked_graphs.h"
#include "probes/copy_choice.h"
#include "probes/graph_order.h"
#include "probes/other_memory.h"
#include "probes/probe.h"
#include "probes/run_results.h"
#include "report/summary.h"
#include "state/coverage.h"

#include <stdlib.h>
#include <sys/queue.h>

// Each run takes pinned memory, and pinning more might wait for the kernel that blocks.
enum { MOST_BEHIND_BLOCKER = 16 };
#define LONGEST_WAIT_ASKED_FOR (10 * SECOND)
#define UNTIMED_COST (MILLISECOND / 10)

// The probe's state, for a launch that is checked or that may block.
struct instrumented {
    TAILQ_ENTRY(instrumented) in_unfinished;
    struct launch *launch;
    bool is_blocker;
    bool is_listed; // Under LOCK_UNFINISHED_RUNS.
    bool is_abandoned;
    size_t count; // A graph can have several runs.
    struct checked_run *runs[];
};

static TAILQ_HEAD(, instrumented) unfinished = TAILQ_HEAD_INITIALIZER(unfinished);
static _Atomic size_t unfinished_count;

// A debugger should find the code that was built, with its variables.
static bool is_being_debugged(void) {
    static _Atomic int answer = -1;
    if (answer < 0) answer = debugger_is_attached();
    return answer;
}

bool instrument_may_replace(const struct launch *launch) {
    return options.instrument != INSTRUMENT_OFF && launch_is_selected(launch) && !is_being_debugged();
}

static enum unchecked_reason obstacle(const struct launch *launch) {
    enum unchecked_reason reason =
        launch->kernel ? copy_lasting_obstacle(launch->kernel) : checked_graph_obstacle(launch->graph);
    if (reason == UNCHECKED_IMAGE_UNSEEN && launch_is_from_library(launch)) return UNCHECKED_LIBRARY;
    if (reason) return reason;
    if (launch->kernel ? !launch_is_selected(launch) : !launch_is_in_range(launch)) return UNCHECKED_FILTERED;
    if (launch->kernel &&
        (!launch->arguments_are_whole || kernel_is_foreign(launch->kernel, launch->context)))
        return UNCHECKED_FAILED;
    if (options.instrument == INSTRUMENT_ALL) return UNCHECKED_NOT;
    if (is_being_debugged()) return UNCHECKED_DEBUGGER;
    return budget_grants_launch(&instrument_probe, launch) ? UNCHECKED_NOT : UNCHECKED_BUDGET;
}

static enum unchecked_reason choose(struct launch *launch, uint64_t patience) {
    uint64_t start = clock_now();
    enum unchecked_reason reason = UNCHECKED_BUSY;
    if (launch->kernel)
        launch->plan.copy = copy_choose(launch, patience, &reason);
    else if ((launch->plan.checks_graph = context_becomes_idle(launch->context, patience)))
        reason = UNCHECKED_NOT;
    budget_charge(clock_now() - start);
    return reason;
}

void instrument_choose(struct launch *launch, bool may_hold, bool ahead_may_block) {
    if (options.instrument == INSTRUMENT_OFF || (!launch->kernel && !launch->graph)) return;
    if (launch->graph) checked_graph_restore(launch->graph);
    uint64_t patience = may_hold ? LONGEST_WAIT : 0;
    if (options.instrument == INSTRUMENT_ALL) patience = LONGEST_WAIT_ASKED_FOR;
    if (ahead_may_block) patience = 0;
    enum unchecked_reason reason = obstacle(launch);
    if (!reason && ahead_may_block && unfinished_count >= MOST_BEHIND_BLOCKER) reason = UNCHECKED_BUSY;
    if (!reason) reason = choose(launch, patience);
    if (reason == UNCHECKED_NO_PTX && launch_is_prebuilt(launch)) reason = UNCHECKED_LIBRARY;
    if (reason) coverage_count(launch->kernel, reason);
}

// What the kernel writes will not be marked, and what it does to the device heap will not be seen.
static void run_unchecked(const struct launch *launch) {
    shadows_give_up();
    struct context_pools *pools = launch->context->pools;
    if (pools && pools->heap && !launch_is_from_library(launch) &&
        !(launch->kernel && launch->kernel->coverage.spares_heap))
        pools->heap_is_stale = true;
}

static struct checked_run *prepare_kernel(struct launch *launch) {
    struct kernel_copy *copy = launch->plan.copy;
    launch->plan.copy = NULL;
    if (!(copy->variant.checks & CHECK_UNWRITTEN) || copy->reply.facts.has_unseen_accesses)
        shadows_give_up();
    else if (shadows_have_new_blocks(launch->context))
        shadows_prepare(launch, launch->plan.wait || launch->plan.wait_is_invisible ||
                                    context_becomes_idle(launch->context, 0));
    return checked_run_new(launch, copy, launch->context, launch->plan.may_precede);
}

static size_t prepare_runs(struct launch *launch, struct checked_run **runs) {
    uint64_t start = clock_now();
    size_t count = 0;
    if (launch->graph) {
        run_unchecked(launch); // Its other nodes write memory too.
        if (launch->plan.may_precede) count = checked_graph_prepare(launch, runs);
    } else if ((runs[0] = prepare_kernel(launch))) {
        count = 1;
    }
    if (!count) coverage_count(launch->kernel, launch->graph ? UNCHECKED_GRAPH : UNCHECKED_NO_MEMORY);
    budget_charge(clock_now() - start);
    return count;
}

static enum probe_steps plan(struct launch *launch, void **state) {
    if (options.instrument == INSTRUMENT_OFF) return PROBE_SKIPS;
    size_t most = launch->plan.checks_graph ? MOST_CHECKED_NODES : launch->plan.copy != NULL;
    struct instrumented *instrumented =
        most || launch->plan.may_block ? calloc(1, sizeof *instrumented + most * sizeof(void *)) : NULL;
    if (instrumented && most) instrumented->count = prepare_runs(launch, instrumented->runs);
    if (!instrumented || !instrumented->count) run_unchecked(launch);
    if (!instrumented) {
        copy_release(launch->plan.copy);
        return PROBE_SKIPS;
    }
    *state = instrumented;
    instrumented->launch = launch;
    instrumented->is_blocker = launch->plan.may_block;
    if (instrumented->is_blocker) loader_count_blocker(+1);
    if (!instrumented->count) return PROBE_BEFORE_ONLY;
    for (size_t i = 0; i < instrumented->count; i++) {
        run_expect_writes(instrumented->runs[i]);
        other_memory_list(instrumented->runs[i]);
    }
    launch->plan.learns_footprint |= (instrumented->runs[0]->copy->variant.checks & CHECK_FOOTPRINTS) != 0;
    return PROBE_RUNS;
}

static void before(struct launch *launch, void **state) {
    struct instrumented *instrumented = *state;
    if (!instrumented->count) return;
    // A wait is charged by itself. Otherwise the GPU's clock says what the checks cost.
    bool timed = options.instrument == INSTRUMENT_AUTO && !launch->plan.wait && launch->plan.may_precede &&
                 launch->plan.follow == FOLLOW_AT_ONCE;
    for (size_t i = instrumented->count; i-- > 0;)
        instrumented->is_abandoned |=
            !checked_run_before(instrumented->runs[i], launch->stream, timed && i == 0);
    if (instrumented->is_abandoned) {
        checked_graph_restore(launch->graph);
        run_unchecked(launch);
    } else if (launch->kernel) {
        launch->plan.function = instrumented->runs[0]->copy->function;
        launch->plan.arguments = instrumented->runs[0]->arguments;
    }
    HOLD(LOCK_UNFINISHED_RUNS);
    TAILQ_INSERT_TAIL(&unfinished, instrumented, in_unfinished);
    instrumented->is_listed = true;
    unfinished_count++;
}

// If a copy's launch fails, the original is launched in its place.
static bool copies_were_launched(const struct instrumented *instrumented) {
    return !instrumented->is_abandoned &&
           (instrumented->launch->graph || instrumented->launch->plan.function);
}

static struct device_job *after(struct launch *launch, void **state) {
    struct instrumented *instrumented = *state;
    if (!copies_were_launched(instrumented)) return NULL;
    for (size_t i = 0; i < instrumented->count; i++) checked_run_after(instrumented->runs[i], launch->stream);
    return device_job_hold(instrumented->runs[instrumented->count - 1]->after);
}

static void count_and_unlist(struct instrumented *instrumented) {
    enum unchecked_reason reason = copies_were_launched(instrumented) ? UNCHECKED_NOT : UNCHECKED_FAILED;
    TAILQ_REMOVE(&unfinished, instrumented, in_unfinished);
    instrumented->is_listed = false;
    unfinished_count--;
    coverage_count(NULL, reason);
    for (size_t i = 0; i < instrumented->count; i++)
        coverage_note(instrumented->runs[i]->launch->kernel, reason);
}

static void unlist(struct instrumented *instrumented) {
    HOLD(LOCK_UNFINISHED_RUNS);
    if (instrumented->is_listed) count_and_unlist(instrumented);
}

static void finish(struct launch *launch, void *state, bool ran) {
    struct instrumented *instrumented = state;
    if (instrumented->is_blocker) loader_count_blocker(-1);
    if (instrumented->count) {
        const struct checked_run *first = instrumented->runs[0];
        unlist(instrumented);
        if (ran && !copies_were_launched(instrumented)) run_unchecked(launch);
        // Half of a checked kernel's time is taken to be the checks'.
        if (!launch->plan.wait) budget_charge(first->before ? checked_run_duration(first) / 2 : UNTIMED_COST);
    }
    for (size_t i = 0; i < instrumented->count; i++) {
        struct checked_run *run = instrumented->runs[i];
        run_add_footprints(run, run->launch);
        other_memory_add_footprints(run);
        run_note_writes(run);
        run_report(run, launch, !ran && launch->context->fatal_status);
        checked_run_free(run);
    }
    if (ran) graph_order_judge(launch->graph_order);
    graph_order_free(launch->graph_order);
    free(instrumented);
}

const struct probe instrument_probe = {plan, before, after, finish, .after_may_be_late = true};

void instrument_report_unfinished(void) {
    HOLD(LOCK_UNFINISHED_RUNS);
    for (struct instrumented *oldest; (oldest = TAILQ_FIRST(&unfinished));) {
        count_and_unlist(oldest);
        for (size_t i = 0; i < oldest->count; i++) run_report(oldest->runs[i], oldest->launch, false);
    }
}

void instrument_note_waiting(const struct launch *launch, struct finding *finding) {
    HOLD(LOCK_UNFINISHED_RUNS);
    const struct instrumented *instrumented;
    TAILQ_FOREACH(instrumented, &unfinished, in_unfinished) {
        for (size_t i = 0; instrumented->launch == launch && i < instrumented->count; i++) {
            const struct checked_run *run = instrumented->runs[i];
            note_waiting_threads(finding, run->launch, run->copy,
                                 &((struct violation_log *)run->log->host)->races);
        }
    }
}

// A free waits for the context, as a load does.
bool instrument_give_memory_back(struct context *context) {
    if (!context || !context->pools || !context->pools->shadows.allocations ||
        !context_becomes_idle(context, LONGEST_WAIT))
        return false;
    shadows_give_up();
    block_table_forget();
    if (!device_pool_close(&context->pools->shadows)) return false;
    summary_caveat("not checked inside: unwritten words, from when the program ran out of device memory");
    return true;
}

void instrument_after_fork(void) {
    TAILQ_INIT(&unfinished);
    coverage_forget();
}
