// Writes the canaries that are due before a launch, and checks those that it could reach after it.
#include "guard/canaries.h"
#include "common/options.h"
#include "guard/emulate.h"
#include "guard/pieces.h"
#include "guard/traps.h"
#include "probes/probe.h"
#include "state/handles.h"

// The state is a set of these.
enum { FOLLOWS_POINTERS = 1, CHECKS_EVERY_BLOCK = 2 };

// Behind other work, a canary might be written only after a kernel in another stream has overrun its block.
static bool writes_all(const struct launch *launch, bool follows_pointers) {
    return launch->plan.is_alone || follows_pointers;
}

// The rest of a tensor's block is a canary for the program's own kernels that are not checked inside. While
// other streams are at work, its last owner may not have finished with it.
static void guard_tensors(struct launch *launch) {
    if (!launch->kernel || launch->plan.copy || launch_is_from_library(launch) ||
        options.guard == GUARD_OFF || !launch->plan.may_precede || launch->plan.follow != FOLLOW_AT_ONCE ||
        (!launch->plan.is_alone && handles_counted().non_blocking_streams))
        return;
    for (struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++)
        if (reference->is_tensor && !reference->has_canary && !reference->read_only &&
            budget_grants(
                (struct sample_key){guard_tensors, launch->kernel, launch->stack, reference->block.size}))
            pieces_guard_tensor(launch, reference);
}

static enum probe_steps plan(struct launch *launch, void **state) {
    guard_tensors(launch);
    // XLA's timer spins until the host has launched the kernels to be timed, and gives up after 0.1 s. On a
    // busy GPU, mapping the pages that NVIDIA's kernels need takes that long.
    if (launch->plan.may_block && launch_is_prebuilt(launch) && launch_talks_to_host(launch))
        allow_vendor_overreads_of_all();
    bool follows_pointers = launch_follows_pointers(launch);
    bool at_risk = canaries_at_risk(launch);
    reach_note_launch(launch, follows_pointers);
    bool may_check = launch->plan.follow != FOLLOW_NEVER && launch_is_selected(launch);
    bool checks_all = may_check && follows_pointers && blocks_any() && budget_grants_launch(plan, launch);
    *state = (void *)(uintptr_t)((follows_pointers ? FOLLOWS_POINTERS : 0) |
                                 (checks_all ? CHECKS_EVERY_BLOCK : 0));
    if (checks_all || (may_check && at_risk && budget_grants_launch(&canaries_probe, launch)))
        return PROBE_RUNS;
    if (launch->repeated && !blocks_any_canary_unwritten()) return PROBE_SKIPS;
    return at_risk || (blocks_due_near(launch->context) && writes_all(launch, follows_pointers))
               ? PROBE_BEFORE_ONLY
               : PROBE_SKIPS;
}

static void before(struct launch *launch, void **state) {
    // A page trap could be on the very page that this reads.
    if (!launch->repeated && !traps_any()) canaries_check_on_host(launch);
    bool all = writes_all(launch, (uintptr_t)*state & FOLLOWS_POINTERS);
    if (launch->plan.may_precede) canaries_write(launch, all ? SCOPE_ALL : SCOPE_ARGUMENTS);
}

static struct device_job *after(struct launch *launch, void **state) {
    return canaries_check(launch, (uintptr_t)*state & CHECKS_EVERY_BLOCK ? SCOPE_ALL : SCOPE_ARGUMENTS);
}

const struct probe canaries_probe = {plan, before, after, NULL};
