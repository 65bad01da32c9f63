// The device jobs that write or check canaries and have not been collected yet. Thread-safe.
#pragma once

#include "device/device_job.h"
#include "guard/block.h"
#include "state/damage.h"

// What a range's result is for.
enum __attribute__((packed)) range_purpose {
    FOR_NOTHING, // The job only keeps the block in use.
    FOR_WRITING_CANARY,
    FOR_TAKING_FINGERPRINT,
    FOR_CHECKING,
};

struct canary_job {
    struct context *context;
    struct checkpoint checkpoint;
    bool follows_launch;
    const struct stack *at; // The call that asked for it, or NULL at exit.
    struct canary_job *next_unsent;
    struct device_job *on_device;
    unsigned rows;
    TAILQ_ENTRY(canary_job) in_order;
    struct pattern_job work;
    struct canary_target {
        struct block *block;
        enum range_purpose purpose;
        enum damage_place place;
    } targets[MOST_RANGES];
};

// Both under LOCK_GUARD. The job uses the target's block until it is collected.
struct canary_job *canary_job_new(struct context *context);
void canary_job_add(struct canary_job *job, struct canary_target target, enum pattern_task task,
                    struct range bytes, uint32_t pattern);

// Without it. Takes the job over. Returns its device job, for the caller to release, or NULL.
struct device_job *canary_job_send(struct canary_job *job, CUstream stream);

// Takes in the results of the oldest jobs, or of all, that are done.
void canary_jobs_collect(bool all);
// False if some on its device are still running after LONGEST_WAIT, or if there has been a fault.
bool canary_jobs_await(const struct context *context);
// Forgets those of a context that has faulted or ended.
void canary_jobs_drop(const struct context *context);

// Hands over what the checks have found, one piece at a time. The caller releases its writers.
bool canaries_take_damage(struct damage *damage);

// Under LOCK_GUARD. Adds what a check has found, from the first changed byte to the last.
void canaries_add_damage(struct block *block, struct damage damage, struct checkpoint found);
