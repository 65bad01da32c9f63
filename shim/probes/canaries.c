// Writes the canaries that are due before a launch, and checks those of its blocks after it.
#include "guard/canaries.h"
#include "probes/probe.h"

static enum probe_steps plan(struct launch *launch, void **state) {
    (void)state;
    if (launch->plan.follow != FOLLOW_NEVER && launch_is_selected(launch) && canaries_at_risk(launch) &&
        budget_grants_launch(&canaries_probe, launch))
        return PROBE_RUNS;
    return canaries_any_due() ? PROBE_BEFORE_ONLY : PROBE_SKIPS;
}

static void before(struct launch *launch, void **state) {
    (void)state;
    if (launch->plan.may_precede) canaries_write(launch);
}

static struct device_job *after(struct launch *launch, void **state) {
    (void)state;
    return canaries_check(launch);
}

const struct probe canaries_probe = {plan, before, after, NULL};
