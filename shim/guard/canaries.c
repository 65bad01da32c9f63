#include "guard/canaries.h"

#include "base/lock.h"
#include "guard/pieces.h"

#include "guard/quarantine.h"
#include "report/summary.h"
#include "state/handles.h"

// A program can allocate a great many blocks between two launches. The rest wait their turn.
enum { MOST_WRITTEN_PER_LAUNCH = 256, MOST_RANGES_PER_BLOCK = 2 };

// Reads as NaN in float and double, and as a huge index in int. It differs from block to block,
// so that copying one block's canary over another's shows too.
static uint32_t pattern_of(const struct block *block) {
    return 0x7ff58080U | (uint32_t)(hash_word(0, block->serial) & 0x3f3f);
}

static void add_range(struct canary_job *job, struct block *block, enum damage_place place, uintptr_t start,
                      uintptr_t end) {
    if (start >= end) return;
    job->ranges[job->count] = (struct pattern_range){start, (uint32_t)(end - start), pattern_of(block)};
    job->targets[job->count++] = (struct canary_target){block, place, block->user};
    block->users++;
}

static bool has_room(const struct canary_job *job) {
    return job->count + MOST_RANGES_PER_BLOCK <= MOST_RANGES;
}

static void add_block(struct canary_job *job, struct block *block) {
    uintptr_t start = block->user.start;
    uintptr_t end = range_end(block->user);
    struct range room = block_is_paged(block) ? block->extras->pages : block->extent;
    if (block->life == BLOCK_QUARANTINED) {
        add_range(job, block, DAMAGE_FREED, start, smaller(end, start + POISON_BYTES));
    } else {
        add_range(job, block, DAMAGE_BEFORE, larger(room.start, start - CANARY_BYTES), start);
        add_range(job, block, DAMAGE_AFTER, end, smaller(range_end(room), end + CANARY_BYTES));
    }
    block->checked_at = job->task == TASK_CHECK ? (uint32_t)summary_counted(TALLY_LAUNCHES) : 0;
}

// Pool memory is the program's only in the order of its own stream.
static bool is_within_reach(const struct block *block, const struct context *context, CUstream stream) {
    return block->context == context &&
           (block->kind != MEMORY_POOL || block->stream == stream_identity(stream));
}

static struct block *block_of(const struct reference *reference) {
    return reference->is_piece ? piece_at(reference->block.start) : block_at(reference->block.start);
}

static void add_for_writing(struct canary_job *job, struct block *block, CUstream stream) {
    if (!block || (block->canary != CANARY_DUE && block->canary != CANARY_DUE_ON_USE) ||
        !is_within_reach(block, job->context, stream))
        return;
    if (block->life == BLOCK_QUARANTINED && (block->users || quarantine_retire_if_affordable(block))) return;
    size_t before = job->count;
    add_block(job, block);
    block_set_canary(block, job->count == before ? CANARY_NONE : CANARY_QUEUED);
    if (block->kind != MEMORY_POOL) block->stream = 0; // Until the job is really in the stream.
}

static struct canary_job *next_writing(const struct launch *launch, size_t *budget) {
    HOLD(LOCK_GUARD);
    if (TAILQ_EMPTY(blocks_due()) && !pieces_any()) return NULL;
    struct canary_job *job = canary_job_new(launch->context, TASK_FILL, NULL);
    if (!job) return NULL;
    for (size_t i = 0; i < launch->reference_count && has_room(job); i++)
        add_for_writing(job, block_of(&launch->references[i]), launch->stream);
    struct block *block = TAILQ_FIRST(blocks_due());
    for (struct block *next; block && has_room(job) && *budget > 0; block = next, --*budget) {
        next = TAILQ_NEXT(block, in_due_list);
        add_for_writing(job, block, launch->stream);
    }
    return job;
}

void canaries_write(const struct launch *launch) {
    size_t budget = MOST_WRITTEN_PER_LAUNCH;
    for (struct device_job *sent; (sent = canary_job_send(next_writing(launch, &budget), launch->stream));)
        device_job_release(sent);
}

bool canaries_any_due(void) {
    HOLD(LOCK_GUARD);
    return !TAILQ_EMPTY(blocks_due()) || pieces_any();
}

static bool is_checkable(const struct block *block, const struct context *context, CUstream stream) {
    return is_within_reach(block, context, stream) &&
           (block->canary == CANARY_WRITTEN ||
            (block->canary == CANARY_QUEUED && block->stream == stream_identity(stream)));
}

static bool covers(const struct canary_job *job, const struct block *block) {
    for (size_t i = 0; i < job->count; i++)
        if (job->targets[i].block == block) return true;
    return false;
}

static bool has_canary(const struct block *block) {
    return block->life == BLOCK_QUARANTINED || block_cost(block) > 0;
}

// A write through a pointer to const is so rare that a line's first launches, and the sweeps, can find it.
static bool needs_check(const struct launch *launch, const struct reference *reference) {
    return (reference->has_canary || reference->freed) && !(launch->repeated && reference->read_only);
}

bool canaries_at_risk(const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (needs_check(launch, &launch->references[i])) return true;
    return false;
}

static struct canary_job *checks_after(struct launch *launch) {
    HOLD(LOCK_GUARD);
    struct canary_job *job = canary_job_new(launch->context, TASK_CHECK, NULL);
    for (size_t i = 0; job && i < launch->reference_count && has_room(job); i++) {
        const struct reference *reference = &launch->references[i];
        struct block *block = needs_check(launch, reference) ? block_of(reference) : NULL;
        if (block && is_checkable(block, launch->context, launch->stream) && !covers(job, block))
            add_block(job, block);
    }
    if (job) job->launch = launch_hold(launch);
    return job;
}

struct device_job *canaries_check(struct launch *launch) {
    return canary_job_send(checks_after(launch), launch->stream);
}

static bool needs_sweep(const struct block *block) {
    return block->canary == CANARY_WRITTEN && has_canary(block) && !block->damaged &&
           block->checked_at != (uint32_t)summary_counted(TALLY_LAUNCHES);
}

void canaries_sweep_block(struct block *block, CUstream stream, const struct stack *at) {
    struct canary_job *job;
    {
        HOLD(LOCK_GUARD);
        // In a stream, the job also keeps a paged block in use until the stream gets there.
        bool holds_block = stream && block_is_paged(block);
        bool checks = stream ? block->canary == CANARY_WRITTEN || is_checkable(block, block->context, stream)
                             : needs_sweep(block);
        job = checks || holds_block ? canary_job_new(block->context, TASK_CHECK, at) : NULL;
        if (!job) return;
        if (checks) add_block(job, block);
        if (holds_block && !job->count) {
            job->ranges[0] = (struct pattern_range){0};
            job->targets[job->count++] = (struct canary_target){.block = block};
            block->users++;
        }
    }
    struct device_job *sent = canary_job_send(job, stream ? stream : context_own_stream(block->context));
    if (!stream && device_job_await(sent, LONGEST_WAIT)) canary_jobs_collect(true);
    device_job_release(sent);
}

struct sweep {
    struct context *context;
    const struct stack *at;
    struct canary_job *batches[256];
    size_t count;
};

static void add_to_sweep(void *record, void *state) {
    struct block *block = record;
    struct sweep *sweep = state;
    if (block->context != sweep->context || !needs_sweep(block)) return;
    if (!sweep->count || !has_room(sweep->batches[sweep->count - 1])) {
        struct canary_job *batch = sweep->count < COUNT_OF(sweep->batches)
                                       ? canary_job_new(sweep->context, TASK_CHECK, sweep->at)
                                       : NULL;
        if (!batch) return;
        sweep->batches[sweep->count++] = batch;
    }
    add_block(sweep->batches[sweep->count - 1], block);
}

void canaries_sweep_context(struct context *context, const struct stack *at) {
    if (context->ended || context->fatal_status || !context_own_stream(context)) return;

    bool in_time = canary_jobs_await(context);
    for (struct sweep sweep = {context, at, .count = 1}; in_time && sweep.count;) {
        sweep.count = 0;
        {
            HOLD(LOCK_GUARD);
            blocks_visit(add_to_sweep, &sweep);
        }
        for (size_t i = 0; i < sweep.count; i++)
            device_job_release(canary_job_send(sweep.batches[i], context_own_stream(context)));
        in_time = canary_jobs_await(context);
    }
}
