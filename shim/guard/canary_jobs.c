#include "guard/canary_jobs.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "guard/padding_traps.h"
#include "state/budget.h"
#include "state/handles.h"

#include <stdatomic.h>

static TAILQ_HEAD(, canary_job) running = TAILQ_HEAD_INITIALIZER(running);
static struct recycler recycler = {.record_size = sizeof(struct canary_job)};
static atomic_size_t running_count;

static struct damage damages[MOST_RANGES];
static atomic_size_t damage_count;

struct canary_job *canary_job_new(struct context *context) {
    struct canary_job *job = recycler_take_unzeroed(&recycler);
    if (!job) return NULL;
    memset(job, 0, offsetof(struct canary_job, work.ranges));
    job->context = context;
    return job;
}

void canary_job_add(struct canary_job *job, struct canary_target target, enum pattern_task task,
                    struct range bytes, uint32_t pattern) {
    uint32_t index = job->work.range_count++;
    job->work.tasks[index] = (uint8_t)task;
    job->work.ranges[index] = (struct pattern_range){bytes.start, (uint32_t)bytes.size, pattern};
    job->targets[index] = target;
    target.block->users++;
    if (context_memory_owner(job->context) != target.block->context) target.block->used_by_peer = true;
}

static void discard(struct canary_job *job, bool ran) {
    for (struct canary_target *target = job->targets; target < job->targets + job->work.range_count;
         target++) {
        if (target->purpose == FOR_WRITING_CANARY && target->block->canary == CANARY_QUEUED)
            block_set_canary(target->block, ran ? CANARY_WRITTEN : CANARY_NONE);
        block_unuse(target->block);
    }
    if (job->on_device) {
        TAILQ_REMOVE(&running, job, in_order);
        running_count--;
        device_job_release(job->on_device);
    }
    recycler_give(&recycler, job);
}

// Enough blocks of threads that a page of 2 MiB takes microseconds.
static unsigned rows_for(const struct pattern_job *work) {
    size_t longest = 0;
    for (size_t i = 0; i < work->range_count; i++) longest = larger(longest, work->ranges[i].length);
    return (unsigned)smaller(1 + longest / (128 * KIB), work->range_count > 8 ? 4 : 16);
}

static struct device_job *start(struct canary_job *job, CUstream stream) {
    struct job_addresses addresses;
    unsigned columns = job->work.range_count;
    job->rows = rows_for(&job->work);
    struct device_job *on_device = device_job_new(job->context, (size_t)columns * job->rows, 0, &addresses);
    if (on_device) job->work.completions = addresses.completions;
    return device_job_launch(on_device, stream, OWN_PATTERNS,
                             (struct job_shape){columns, job->rows, PATTERN_THREADS, 0}, &job->work);
}

struct device_job *canary_job_send(struct canary_job *job, CUstream stream) {
    struct device_job *on_device = job->work.range_count ? start(job, stream) : NULL;
    HOLD(LOCK_GUARD);
    if (!on_device) {
        discard(job, false);
        return NULL;
    }
    for (size_t i = 0; i < job->work.range_count; i++)
        if (job->targets[i].purpose == FOR_WRITING_CANARY)
            job->targets[i].block->stream = queue_identity(job->context, stream);
    job->on_device = on_device;
    TAILQ_INSERT_TAIL(&running, job, in_order);
    running_count++;
    return device_job_hold(on_device);
}

static struct completion result_of(const struct canary_job *job, size_t index) {
    struct completion total = {.first = UINT32_MAX};
    for (size_t row = 0; row < job->rows; row++) {
        struct completion part = device_job_completion(job->on_device, row * job->work.range_count + index);
        if (!part.changed) continue;
        total.changed += part.changed;
        total.first = (uint32_t)smaller(total.first, part.first);
        total.last = (uint32_t)larger(total.last, part.last);
    }
    return total;
}

// A padded block has no canary before it but its neighbour's, of which an underrun hits only the far end.
static const struct block *underrun_neighbour(const struct block *block, struct range bytes) {
    enum { NEAR = 64 };
    uintptr_t end = range_end(block->extent);
    const struct block *next = block_is_paged(block) ? NULL : block_at(end);
    bool at_far_end =
        end - range_end(bytes) < NEAR && end - bytes.start < bytes.start - range_end(block->user);
    return next && next->user.start == end && at_far_end ? next : NULL;
}

void canaries_add_damage(struct block *block, struct damage damage, struct checkpoint found) {
    if (block->damaged || damage_count == COUNT_OF(damages)) return;
    // The check only reads, so the same bytes would be blamed on every later kernel.
    block->damaged = true;
    const struct block *next = damage.place == DAMAGE_AFTER ? underrun_neighbour(block, damage.bytes) : NULL;
    if (next) damage.place = DAMAGE_BEFORE;
    damage.block = next ? next->user : block->user;
    if (!(block->is_piece ? allocations_find : allocations_find_block)(damage.block.start,
                                                                       &damage.allocation) ||
        (block->is_piece && (uint32_t)damage.allocation.number != block->serial))
        return;
    damage.has_guard_pages = block_is_paged(block);
    damage.host_writer = padding_traps_writer(block->extent);
    if (!damage.host_writer) damage.writers = reach_find_writers(damage.block, block->intact_at, found);
    for (size_t i = 0; damage.writers.count > 1 && i < COUNT_OF(damage.writers.launches); i++)
        if (damage.writers.launches[i]) budget_suspect(damage.writers.launches[i]->kernel);
    damages[damage_count] = damage;
    damage_count++;
}

// False if the range had changed.
static bool take_check(const struct canary_job *job, size_t index) {
    const struct canary_target *target = &job->targets[index];
    struct completion result = result_of(job, index);
    if (result.changed == (target->place == DAMAGE_FREED ? target->block->extras->fingerprint : 0))
        return true;
    // Another thread's check can run after the free has cleared the canary.
    if (target->block->is_zeroed && job->work.tasks[index] != TASK_CHECK_AND_ZERO) return false;
    // Freed in another stream, its bytes may have had a new owner by the time that we looked.
    if (job->follows_launch && target->block->kind == MEMORY_POOL && target->block->life == BLOCK_GONE)
        return false;
    struct range bytes = {job->work.ranges[index].address + result.first, result.last - result.first + 1};
    canaries_add_damage(target->block,
                        (struct damage){target->place, .bytes = bytes, .changed = result.changed,
                                        .follows_launch = job->follows_launch, .found_at = job->at},
                        job->checkpoint);
    return false;
}

static void take_results(const struct canary_job *job) {
    const struct block *changed = NULL; // A block's ranges are next to each other.
    for (size_t i = 0; i < job->work.range_count; i++) {
        const struct canary_target *target = &job->targets[i];
        struct block *block = target->block;
        if (target->purpose == FOR_TAKING_FINGERPRINT) {
            block->extras->fingerprint = result_of(job, i).changed;
            block->extras->has_fingerprint = true;
        }
        if (target->purpose != FOR_CHECKING) continue;
        if (!take_check(job, i)) changed = block;
        bool is_last = i + 1 == job->work.range_count || target[1].block != block;
        if (is_last && changed != block && job->checkpoint.latest >= block->intact_at.latest)
            block->intact_at = job->checkpoint;
    }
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
        take_results(job);
        discard(job, true);
    }
}

static bool all_collected(const void *awaited) {
    const struct context *context = awaited;
    const struct canary_job *job;
    canary_jobs_collect(true);
    HOLD(LOCK_GUARD);
    TAILQ_FOREACH(job, &running, in_order) {
        if (job->context->device == context->device) return false;
    }
    return true;
}

bool canary_jobs_await(const struct context *context) {
    return context_await(context, LONGEST_WAIT, all_collected, context) && !dump_begun();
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
