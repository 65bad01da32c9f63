#include "launch/plan.h"

#include "common/options.h"
#include "device/scan.h"
#include "launch/probes.h"
#include "launch/visibility.h"
#include "probes/instrument.h"
#include "probes/marking_copy.h"
#include "state/budget.h"
#include "state/graphs.h"

// A stream's queue holds about a thousand launches. Behind a kernel that waits for the host, ours would take
// places that the program needs, so only this many launches there are followed by any.
enum { MOST_MARKED_BEHIND_BLOCKER = 4 };
#define SHORTEST_PATIENCE (2 * MILLISECOND)

// A kernel may be waiting for something that the program does only once the launch has returned. So a wait
// is bounded, and is half as long after each time that it runs out.
static _Atomic uint64_t patience = LONGEST_WAIT;

// Scans and disturbed kernels need the GPU to themselves, so those options ask for a wait as sync=on does.
static bool user_asks_for_wait(void) {
    return options.sync == SYNC_ON || values_are_read() || (options.disturb && options.sync != SYNC_OFF);
}

// NCCL hands a collective's work to its proxy thread only after the launch. XLA's timer holds its stream
// until the host sets a flag. Without the PTX, the arguments are all that we have to go by.
static bool may_block(const struct launch *launch) {
    struct kernel_facts facts = launch->kernel ? launch->kernel->facts : (struct kernel_facts){0};
    if (launch_is_collective(launch) || (launch->graph && graphs_signal_outside(launch->graph))) return true;
    if (facts.known && !facts.waits_for_memory) return false;
    if (launch->kernel && launch->kernel->outlasted_wait) return true;
    for (size_t i = 0; i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        bool is_volatile = reference_type(launch, reference).points_to_volatile;
        bool is_pinned = reference->kind == MEMORY_PINNED || reference->kind == MEMORY_REGISTERED;
        if (memory_is_host_visible(reference->kind) && (is_volatile || facts.known)) return true;
        if (!user_asks_for_wait() && (is_volatile || (is_pinned && !launch_is_from_library(launch))) &&
            wait_could_be_seen())
            return true;
    }
    return facts.known && !user_asks_for_wait() && wait_could_be_seen();
}

static bool should_wait(const struct launch *launch, struct work_ahead ahead) {
    if (options.sync == SYNC_OFF || launch->plan.may_block || ahead.any_may_block ||
        !launch_is_selected(launch) || (launch->graph && !values_are_read()))
        return false;
    if (user_asks_for_wait()) return true;
    if (!launch->plan.wait_is_invisible) return false;
    // A halt or a break should come in the very call, whatever that costs.
    return options.halt_on_error || options.breaks.at_findings ||
           (budget_spare() && !wait_could_be_seen_later());
}

// A dump always names the kernel that faulted, and its grid unless the warp had exited. A marker between two
// launches of one kernel tells them apart even then, and any marker helps to name a hang. A framework makes
// so many launches that only the budget's first seconds pay for its markers.
static bool needs_marker_first(const struct launch *launch, struct work_ahead ahead) {
    enum { MARKER_NANOSECONDS = 4000 };
    bool from_library = launch_is_from_library(launch);
    if (ahead.needs_marker || (ahead.repeats_kernel && !from_library)) return true;
    bool granted = from_library ? ahead.repeats_kernel && !budget_option_is_spent()
                                : ahead.batch_is_open && budget_grants_launch(needs_marker_first, launch);
    if (granted) budget_charge(MARKER_NANOSECONDS);
    return granted;
}

// Only a marker kernel learns the grids' numbers, which are needed where launches of one kernel share a
// batch.
static enum marker_kind marker_before(const struct launch *launch) {
    bool may_share_batch = launch_is_from_library(launch) || any_launch_is_dependent();
    return launch->repeated && !may_share_batch ? MARKER_WRITE : MARKER_KERNEL;
}

static bool may_carry_marker(const struct launch *launch) {
    return launch->plan.marker_first == MARKER_WRITE && !launch->plan.probes && launch->kernel &&
           launch->arguments_are_whole && !launch->cooperative && instrument_may_replace(launch);
}

void plan_launch(struct launch *launch, struct work_ahead ahead) {
    struct plan *plan = &launch->plan;
    instrument_choose(launch, !wait_could_be_seen() || user_asks_for_wait(), ahead.any_device_may_block);
    visibility_note_launch(launch);
    plan->wait_is_invisible = !wait_could_be_seen();
    plan->is_alone = !ahead.any;
    plan->behind_blocker = ahead.any_may_block;
    plan->may_block = may_block(launch);
    plan->wait = should_wait(launch, ahead);
    if (plan->wait) {
        plan->may_precede = true;
        plan->follow = FOLLOW_AT_ONCE;
    } else if (ahead.any_may_block && ahead.marked_in_stream >= MOST_MARKED_BEHIND_BLOCKER) {
        plan->follow = FOLLOW_NEVER;
    } else {
        // In a shared queue, a kernel of ours must not give the launch a predecessor that it did not have.
        plan->may_precede =
            !launch_is_dependent(launch) && (!streams_may_share_queue() || ahead.any_in_stream || !ahead.any);
        plan->follow = may_follow_at_once() ? FOLLOW_AT_ONCE : FOLLOW_LATER;
    }
    // The launch has to wait for the one before it anyway, so a marker between them holds nothing up.
    if (plan->may_precede && needs_marker_first(launch, ahead)) plan->marker_first = marker_before(launch);
    probes_plan(launch);
    if (may_carry_marker(launch) && (plan->function = marking_copy_for(launch)))
        plan->marker_first = MARKER_IN_LAUNCH;
}

uint64_t plan_patience(const struct launch *launch) {
    struct kernel_facts facts = launch->kernel ? launch->kernel->facts : (struct kernel_facts){0};
    return user_asks_for_wait() && facts.known && !facts.waits_for_memory ? UINT64_MAX : patience;
}

void plan_note_outlasted(struct launch *launch) {
    if (launch->kernel) launch->kernel->outlasted_wait = true;
    patience = larger(patience / 2, SHORTEST_PATIENCE);
    pending_note_may_block(launch);
}
