// The device jobs that write or check canaries and have not been collected yet. Thread-safe.
#pragma once

#include "device/device_job.h"
#include "guard/block.h"
#include "state/damage.h"

struct canary_job {
    struct context *context;
    enum pattern_task task;
    struct launch *launch;  // The launch that it follows, or NULL.
    const struct stack *at; // Otherwise, the call that asked for it, or NULL at exit.
    struct device_job *on_device;
    TAILQ_ENTRY(canary_job) in_order;
    size_t count;
    struct pattern_range ranges[MOST_RANGES];
    struct canary_target {
        struct block *block;
        enum damage_place place;
        struct range user; // The block may be freed, or even reused, before the result is in.
    } targets[MOST_RANGES];
};

// Under LOCK_GUARD.
struct canary_job *canary_job_new(struct context *context, enum pattern_task task, const struct stack *at);
// Without it. Accepts NULL, and takes the job over. Returns its device job, for the caller to release, or
// NULL.
struct device_job *canary_job_send(struct canary_job *job, CUstream stream);

// Takes in the results of the oldest jobs, or of all, that are done.
void canary_jobs_collect(bool all);
// False if some are still running after LONGEST_WAIT, or if there has been a fault.
bool canary_jobs_await(const struct context *context);
// Forgets those of a context that has faulted or ended.
void canary_jobs_drop(const struct context *context);

// Hands over what the checks have found, one piece at a time. The caller releases its launch.
bool canaries_take_damage(struct damage *damage);
