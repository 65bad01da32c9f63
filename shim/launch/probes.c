#include "launch/probes.h"

#include "launch/pending.h"
#include "probes/probe.h"

static const struct probe *const probes[] = {
#define PROBE_ROW(name) &name##_probe,
#include "probes/probes.def"
#undef PROBE_ROW
};
_Static_assert(COUNT_OF(probes) <= MOST_PROBES,
               "each probe needs a bit in the plan, and a word on the launch");

void probes_plan(struct launch *launch) {
    for (unsigned i = 0; i < COUNT_OF(probes); i++) {
        enum probe_steps steps = probes[i]->plan(launch, &launch->probe_states[i]);
        if (steps != PROBE_SKIPS) launch->plan.probes |= (uint8_t)(1U << i);
        if (steps == PROBE_RUNS && probes[i]->after) launch->plan.probes_after |= (uint8_t)(1U << i);
    }
}

// A launch blocks while its stream's queue is full, which is the GPU's time and no cost of ours.
static void charge_since(uint64_t start, const struct launch *launch) {
    enum { LONGEST_QUEUING = 20000 }; // Nanoseconds for one probe.
    budget_charge(
        smaller(clock_now() - start, LONGEST_QUEUING * (size_t)__builtin_popcount(launch->plan.probes)));
}

void probes_before(struct launch *launch) {
    if (!launch->plan.probes) return;
    uint64_t start = clock_now();
    for (unsigned i = 0; i < COUNT_OF(probes); i++)
        if ((launch->plan.probes >> i & 1) && probes[i]->before)
            probes[i]->before(launch, &launch->probe_states[i]);
    charge_since(start, launch);
}

static struct device_job *run_after_steps(struct launch *launch, bool is_late) {
    uint64_t start = clock_now();
    struct device_job *last = NULL;
    for (unsigned i = COUNT_OF(probes); i-- > 0;) {
        bool is_due = (launch->plan.probes_after >> i & 1) && (!is_late || probes[i]->after_may_be_late);
        struct device_job *job = is_due ? probes[i]->after(launch, &launch->probe_states[i]) : NULL;
        if (!job) continue;
        device_job_release(last);
        last = job;
    }
    charge_since(start, launch);
    return last;
}

struct device_job *probes_after(struct launch *launch) {
    return launch->plan.probes_after ? run_after_steps(launch, false) : NULL;
}

void probes_after_late(struct launch *launch) { device_job_release(run_after_steps(launch, true)); }

void probes_finish(struct launch *launch, bool ran) {
    for (unsigned i = 0; i < COUNT_OF(probes); i++)
        if ((launch->plan.probes >> i & 1) && probes[i]->finish)
            probes[i]->finish(launch, launch->probe_states[i], ran);
    launch->finished = true;
}

bool probes_finish_ended(void) {
    bool any = false;
    for (struct launch *launch; (launch = pending_take_ended()); launch_release(launch)) {
        probes_finish(launch, launch->pending.ran);
        any = true;
    }
    return any;
}
