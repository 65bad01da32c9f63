#include "guard/canary_jobs.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "state/handles.h"

#include <stdatomic.h>

static TAILQ_HEAD(, canary_job) running = TAILQ_HEAD_INITIALIZER(running);
static struct recycler recycler = {.record_size = sizeof(struct canary_job)};
static atomic_size_t running_count;

static struct damage damages[MOST_RANGES];
static atomic_size_t damage_count;

struct canary_job *canary_job_new(struct context *context, enum pattern_task task, const struct stack *at) {
    struct canary_job *job = recycler_take_unzeroed(&recycler);
    if (!job) return NULL;
    memset(job, 0, offsetof(struct canary_job, ranges));
    job->context = context;
    job->task = task;
    job->at = at;
    return job;
}

// The block may have been freed or reused since the job was sent.
static bool is_still_wanted(const struct canary_target *target) {
    return target->block->canary != CANARY_NONE && target->block->canary != CANARY_DUE &&
           (target->place == DAMAGE_FREED) == (target->block->life == BLOCK_QUARANTINED);
}

static void discard(struct canary_job *job, bool ran) {
    for (struct canary_target *target = job->targets; target < job->targets + job->count; target++) {
        if (job->task == TASK_FILL && is_still_wanted(target))
            block_set_canary(target->block, ran ? CANARY_WRITTEN : CANARY_NONE);
        block_unuse(target->block);
    }
    if (job->on_device) {
        TAILQ_REMOVE(&running, job, in_order);
        running_count--;
        device_job_release(job->on_device);
    }
    launch_release(job->launch);
    recycler_give(&recycler, job);
}

struct device_job *canary_job_send(struct canary_job *job, CUstream stream) {
    if (!job) return NULL;
    struct device_job *on_device =
        job->count ? device_job_start(job->context, stream, job->task, job->ranges, job->count) : NULL;
    HOLD(LOCK_GUARD);
    if (!on_device) {
        discard(job, false);
        return NULL;
    }
    for (size_t i = 0; job->task == TASK_FILL && i < job->count; i++)
        if (job->targets[i].block->kind != MEMORY_POOL)
            job->targets[i].block->stream = stream_identity(stream);
    job->on_device = on_device;
    TAILQ_INSERT_TAIL(&running, job, in_order);
    running_count++;
    return device_job_hold(on_device);
}

static void note_damage(struct canary_job *job) {
    struct block *culprits[MOST_RANGES];
    size_t count = 0;
    for (size_t i = 0; i < job->count && damage_count < COUNT_OF(damages); i++) {
        struct completion result = device_job_completion(job->on_device, i);
        const struct canary_target *target = &job->targets[i];
        if (!result.changed || target->block->damaged) continue;
        // Freed in another stream, its bytes may have had a new owner by the time that we looked.
        if (!job->at && target->block->kind == MEMORY_POOL && target->block->life == BLOCK_GONE) continue;
        culprits[count++] = target->block;
        damages[damage_count] =
            (struct damage){target->place,
                            target->user,
                            {job->ranges[i].address + result.first, result.last - result.first + 1},
                            result.changed,
                            block_is_paged(target->block),
                            launch_hold(job->launch),
                            job->at};
        damage_count++;
    }
    // The check only reads, so the same bytes would be blamed on every later kernel.
    while (count > 0) culprits[--count]->damaged = true;
}

void canary_jobs_collect(bool all) {
    if (!running_count) return;
    HOLD(LOCK_GUARD);
    for (struct canary_job *job = TAILQ_FIRST(&running), *next; job; job = next) {
        next = TAILQ_NEXT(job, in_order);
        bool done = device_job_done(job->on_device);
        if (!done && !all) return;
        if (!done) continue;
        // The fault that is being dumped says more than the damage that came with it.
        if (dump_is_announced() && dump_begun()) return;
        if (job->task == TASK_CHECK) note_damage(job);
        discard(job, true);
    }
}

static bool all_collected(const void *unused) {
    (void)unused;
    canary_jobs_collect(true);
    return !running_count;
}

bool canary_jobs_await(const struct context *context) {
    return context_await(context, LONGEST_WAIT, all_collected, NULL) && !dump_begun();
}

void canary_jobs_drop(const struct context *context) {
    HOLD(LOCK_GUARD);
    for (struct canary_job *job = TAILQ_FIRST(&running), *next; job; job = next) {
        next = TAILQ_NEXT(job, in_order);
        if (job->context == context) discard(job, false);
    }
}

bool canaries_take_damage(struct damage *damage) {
    if (!damage_count) return false;
    HOLD(LOCK_GUARD);
    if (!damage_count) return false;
    *damage = damages[0];
    memmove(damages, damages + 1, --damage_count * sizeof *damages);
    return true;
}
