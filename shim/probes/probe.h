// A probe acts around a launch: it may queue kernels of its own before and after it, have it waited for, or
// have another kernel run in its place. To add one, write a file in this folder and a row in probes.def.
//
// The steps run in the order below, with no lock held, and any but the first may be NULL. `state` is the
// probe's own word on the launch, and starts as NULL. Launches that a capture only records have no probes.
#pragma once

#include "device/device_job.h"
#include "state/budget.h"

enum probe_steps { PROBE_SKIPS, PROBE_BEFORE_ONLY, PROBE_RUNS };

struct probe {
    // Reads and may change launch->plan, which says where kernels of ours would go unnoticed. A close check
    // asks the budget here. Queuing kernels in before() and after(), and the wait, are charged for it;
    // anything slower, such as compiling, is for the probe to charge.
    enum probe_steps (*plan)(struct launch *launch, void **state);

    // Just before the launch is forwarded, in the order of the rows. A kernel that takes the program's place
    // can be set until now. If its launch fails, the program's own is forwarded, and plan.function becomes
    // NULL.
    void (*before)(struct launch *launch, void **state);

    // Once it is in its stream, in the opposite order, when launch->plan.follow says; that may be never.
    // Returns the last job that it queued there, for the caller to release, or NULL.
    struct device_job *(*after)(struct launch *launch, void **state);

    // Exactly once, from one of the program's threads, to report and to let go of the state. `ran` is false
    // if the launch failed, or if its context faulted or ended first. Otherwise its work is over, and so is
    // each job that device_job_done() says is. After a wait, this comes before the launch returns.
    void (*finish)(struct launch *launch, void *state, bool ran);

    // Its after() step only fetches results, so it may be put off until later kernels have run.
    bool after_may_be_late;
};

#define PROBE_ROW(name) extern const struct probe name##_probe;
#include "probes/probes.def"
#undef PROBE_ROW
