#include "guard/canaries.h"

#include "base/lock.h"
#include "common/options.h"
#include "guard/pieces.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/budget.h"
#include "state/devices.h"
#include "state/handles.h"

enum {
    MOST_RANGES_PER_BLOCK = 2,
    // A stream's queue holds about a thousand launches, and a full one holds the host.
    MOST_QUEUED_WRITES = 128,
    MOST_QUEUED_CHECKS = 4,
    JOBS_PER_SWEEP = 256,
    BYTES_PER_NANOSECOND = 1000,
};

// Our kernel is too slow for more.
#define MOST_IN_OWN_KERNEL (2 * MIB)

// A stray read should get what it would natively, which is mostly zeros. So the pattern is next to 0 in every
// floating-point format, yet has no zero byte, which a write of 0 would leave as it is. With a fill the user
// wants stray reads to show, and it is NaN. It differs from block to block, so that copying one block's
// canary over another's shows too.
static uint32_t pattern_of(const struct block *block) {
    uint32_t variation = (uint32_t)hash_word(0, block->serial);
    return options.fill == FILL_OFF ? 0x80808080U | (variation & 0x3f003f)
                                    : 0x7ff58080U | (variation & 0x3f3f);
}

static struct range canary_before(const struct block *block) {
    return (struct range){block_memory(block).start, block->user.start - block_memory(block).start};
}

// A pool's piece can have any amount of padding.
static struct range canary_after(const struct block *block) {
    size_t size = range_end(block_memory(block)) - range_end(block->user);
    return (struct range){range_end(block->user),
                          block_is_paged(block) ? size : smaller(size, 2 * PADDING_BYTES)};
}

static struct range fingerprinted(const struct block *block) {
    return (struct range){block->user.start, smaller(block->user.size, MOST_IN_OWN_KERNEL)};
}

static bool has_canary(const struct block *block) { return block_memory(block).size > block->user.size; }

static void add_canaries(struct canary_job *job, struct block *block, enum pattern_task task) {
    struct canary_target target = {block, task == TASK_FILL ? FOR_WRITING_CANARY : FOR_CHECKING,
                                   DAMAGE_BEFORE};
    if (canary_before(block).size) canary_job_add(job, target, task, canary_before(block), pattern_of(block));
    target.place = DAMAGE_AFTER;
    if (canary_after(block).size) canary_job_add(job, target, task, canary_after(block), pattern_of(block));
}

static void add_write(struct canary_job *job, struct block *block) {
    add_canaries(job, block, TASK_FILL);
    block_set_canary(block, has_canary(block) ? CANARY_QUEUED : CANARY_NONE);
    block->stream = 0; // Until the job is really in the stream.
}

static void add_check(struct canary_job *job, struct block *block) {
    if (block->life == BLOCK_QUARANTINED)
        canary_job_add(job, (struct canary_target){block, FOR_CHECKING, DAMAGE_FREED}, TASK_HASH,
                       fingerprinted(block), 0);
    else
        add_canaries(job, block, TASK_CHECK);
}

// Jobs that are built under LOCK_GUARD, and sent without it.
struct job_list {
    struct context *context;
    const struct launch *launch; // The one that they go before or after, or NULL.
    const struct stack *at;
    struct checkpoint checkpoint;
    size_t jobs_left;
    struct canary_job *first, *last;
};

// A job with room for one more block, or NULL.
static struct canary_job *job_with_room(struct job_list *list) {
    if (list->last && list->last->work.range_count + MOST_RANGES_PER_BLOCK <= MOST_RANGES) return list->last;
    struct canary_job *job = list->jobs_left ? canary_job_new(list->context) : NULL;
    if (!job) return NULL;
    list->jobs_left--;
    job->checkpoint = list->checkpoint;
    job->follows_launch = list->launch != NULL;
    job->at = list->at;
    *(list->last ? &list->last->next_unsent : &list->first) = job;
    return list->last = job;
}

// Returns the last one's device job, for the caller to release, or NULL.
static struct device_job *send_all(const struct job_list *list, CUstream stream) {
    struct device_job *last = NULL;
    for (struct canary_job *job = list->first, *next; job; job = next) {
        next = job->next_unsent;
        struct device_job *sent = canary_job_send(job, stream);
        if (!sent) continue;
        device_job_release(last);
        last = sent;
    }
    return last;
}

// ---- Around a launch ----

static bool is_mapped_for(const struct block *block, const struct context *context) {
    return block->context == context ||
           access_right_to(context, block->context, block->kind, block->pool) == MAY_ACCESS;
}

// Virtual memory belongs to the device, and any other to one context and its green contexts.
static bool belongs_to(const struct block *block, const struct context *context) {
    return block_is_paged(block) ? block->context->device == context->device
                                 : block->context == context_memory_owner(context);
}

// Pool memory is the program's only from its allocation to its free, in stream order. The program sees to
// that for a launch's own pointers. For any other block it is certain only while there is one stream of work.
static bool may_touch(const struct block *block, const struct launch *launch, bool is_argument) {
    return is_mapped_for(block, launch->context) &&
           (block->kind != MEMORY_POOL || is_argument || launch->plan.wait_is_invisible);
}

static struct block *block_of(const struct reference *reference) {
    return reference->is_piece ? piece_at(reference->block.start) : block_at(reference->block.start);
}

// The padded block whose canary lies just before this one, or NULL.
static struct block *neighbour_before(const struct block *block) {
    struct block *before = block_is_paged(block) ? NULL : block_at(block->user.start - 1);
    return before && range_end(before->extent) == block->user.start ? before : NULL;
}

// A write through a pointer to const is so rare that a line's first launches, and the sweeps, can find it.
static bool is_at_risk(const struct launch *launch, const struct reference *reference) {
    return (reference->has_canary || reference->freed) && !(launch->repeated && reference->read_only);
}

bool canaries_at_risk(const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (is_at_risk(launch, &launch->references[i])) return true;
    return false;
}

static void visit_arguments(struct job_list *list, void (*visit)(struct job_list *, struct block *)) {
    const struct launch *launch = list->launch;
    for (size_t i = 0; i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        struct block *block = is_at_risk(launch, reference) ? block_of(reference) : NULL;
        if (!block) continue;
        // Any other word may be a stale pointer in a struct, which the kernel never uses.
        bool is_argument =
            reference->certain || block->stream == queue_identity(launch->context, launch->stream);
        if (may_touch(block, launch, is_argument)) visit(list, block);
        struct block *neighbour = neighbour_before(block);
        if (neighbour && neighbour->context == block->context && may_touch(neighbour, launch, false))
            visit(list, neighbour);
    }
}

static void write_if_due(struct job_list *list, struct block *block) {
    bool is_due = block->canary == CANARY_DUE || block->canary == CANARY_DUE_ON_USE;
    struct canary_job *job = is_due ? job_with_room(list) : NULL;
    if (job) add_write(job, block);
}

static void write_all_due(struct job_list *list, unsigned device) {
    for (struct block *block = TAILQ_FIRST(blocks_due(device)), *next; block && list->jobs_left;
         block = next) {
        next = TAILQ_NEXT(block, in_due_list);
        bool is_peers = device != device_index(list->context);
        if ((is_peers || belongs_to(block, list->context)) && may_touch(block, list->launch, false))
            write_if_due(list, block);
        else if (!is_peers)
            block_set_canary(block, CANARY_DUE_ON_USE);
    }
}

void canaries_write(const struct launch *launch, enum canary_scope scope) {
    struct job_list list = {launch->context, launch,
                            .jobs_left = launch->plan.is_alone ? SIZE_MAX : MOST_QUEUED_WRITES};
    {
        HOLD(LOCK_GUARD);
        visit_arguments(&list, write_if_due);
        uint64_t devices = scope == SCOPE_ALL ? blocks_due_near(launch->context) : 0;
        if (devices & ~device_bit(launch->context) && !launch_follows_pointers(launch))
            devices &= device_bit(launch->context);
        for (; devices; devices &= devices - 1) write_all_due(&list, (unsigned)__builtin_ctzl(devices));
    }
    device_job_release(send_all(&list, launch->stream));
}

static bool is_checkable_in(const struct block *block, const struct context *context, CUstream stream) {
    return block->canary == CANARY_WRITTEN ||
           (block->canary == CANARY_QUEUED && stream && block->stream == queue_identity(context, stream));
}

static void check_after_launch(struct job_list *list, struct block *block) {
    if (!is_checkable_in(block, list->context, list->launch->stream) || block->damaged ||
        block->checked_at == (uint32_t)list->launch->number)
        return;
    struct canary_job *job = job_with_room(list);
    if (!job) return;
    add_check(job, block);
    block->checked_at = (uint32_t)list->launch->number;
}

// Checking managed memory moves it to the GPU, which is done only for a kernel's own arguments. So is
// checking another context's.
static void check_if_reachable(void *record, void *state) {
    struct job_list *list = state;
    struct block *block = record;
    if (block->kind != MEMORY_MANAGED && belongs_to(block, list->context) &&
        may_touch(block, list->launch, false))
        check_after_launch(list, block);
}

static uint64_t time_on_device(const struct job_list *list) {
    size_t bytes = 0;
    for (const struct canary_job *job = list->first; job; job = job->next_unsent)
        for (size_t i = 0; i < job->work.range_count; i++) bytes += job->work.ranges[i].length;
    return bytes / BYTES_PER_NANOSECOND;
}

struct device_job *canaries_check(const struct launch *launch, enum canary_scope scope) {
    uint64_t start = clock_now();
    struct job_list list = {launch->context, launch, launch->stack,
                            reach_checkpoint(launch->context, launch->stream, launch->number),
                            .jobs_left = launch->plan.wait ? JOBS_PER_SWEEP : MOST_QUEUED_CHECKS};
    {
        HOLD(LOCK_GUARD);
        visit_arguments(&list, check_after_launch);
        if (scope == SCOPE_ALL) blocks_visit(check_if_reachable, &list);
    }
    // A wait is charged by itself, and so is queuing a job or two.
    if (!launch->plan.wait) budget_charge(time_on_device(&list));
    struct device_job *last = send_all(&list, launch->stream);
    if (list.first != list.last) budget_charge(clock_now() - start);
    return last;
}

// ---- On the host ----

static unsigned char pattern_byte(uint32_t pattern, uintptr_t address) {
    return (unsigned char)(pattern >> 8 * (address % sizeof pattern));
}

void canaries_write_on_host(struct block *block) {
    struct range canary = canary_after(block);
    uint32_t pattern = pattern_of(block);
    for (uintptr_t at = canary.start; at < range_end(canary); at++)
        *(unsigned char *)at = pattern_byte(pattern, at);
    HOLD(LOCK_GUARD);
    block_set_canary(block, CANARY_WRITTEN);
}

static struct damage damage_seen_by_host(const struct block *block) {
    struct damage damage = {DAMAGE_AFTER};
    struct range canary = canary_after(block);
    uint32_t pattern = pattern_of(block);
    for (uintptr_t at = canary.start; at < range_end(canary); at++) {
        if (*(const unsigned char *)at == pattern_byte(pattern, at)) continue;
        if (!damage.changed++) damage.bytes.start = at;
        damage.bytes.size = at + 1 - damage.bytes.start;
    }
    return damage;
}

void canaries_check_on_host(const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        if (!reference->has_canary || !memory_is_host_visible(reference->kind)) continue;
        HOLD(LOCK_GUARD);
        struct block *block = block_at(reference->block.start);
        if (!block || block->given_to_kernel || block->canary != CANARY_WRITTEN) continue;
        block->given_to_kernel = true;
        struct damage damage = damage_seen_by_host(block);
        damage.found_at = launch->stack;
        if (damage.changed)
            canaries_add_damage(block, damage, reach_checkpoint(NULL, NULL, launch->number - 1));
    }
}

// ---- Between launches ----

static struct job_list list_for_call(struct context *context, CUstream stream, const struct stack *at,
                                     size_t most_jobs) {
    return (struct job_list){context, .at = at,
                             .checkpoint = reach_checkpoint(context, stream, summary_counted(TALLY_LAUNCHES)),
                             .jobs_left = most_jobs};
}

static struct device_job *late_jobs[MOST_DEVICES]; // Under LOCK_GUARD.

bool canaries_own_stream_is_stuck(const struct context *context) {
    HOLD(LOCK_GUARD);
    const struct device_job *late_job = late_jobs[device_index(context)];
    return late_job && !device_job_done(late_job);
}

static void note_late(const struct context *context, struct device_job *job) {
    HOLD(LOCK_GUARD);
    device_job_release(late_jobs[device_index(context)]);
    late_jobs[device_index(context)] = device_job_hold(job);
}

// False if a job was sent and is not over in time.
static bool run_in_own_stream(const struct job_list *list, uint64_t patience) {
    bool is_empty = !list->first || !list->first->work.range_count;
    struct device_job *sent = send_all(list, context_own_stream(list->context));
    bool done = device_job_await(sent, patience);
    if (sent && !done) note_late(list->context, sent);
    device_job_release(sent);
    if (done) canary_jobs_collect(true);
    return done || is_empty;
}

static bool may_have_changed(const struct block *block) {
    return !block->damaged &&
           (memory_is_host_visible(block->kind) || block->intact_at.ended != summary_counted(TALLY_LAUNCHES));
}

static void add_copy(struct canary_job *job, struct block *block, CUdeviceptr from, CUdeviceptr to) {
    canary_job_add(job, (struct canary_target){block}, TASK_COPY, (struct range){from, block->user.size}, 0);
    job->work.copy_to = to;
}

bool canaries_initialize(struct block *block, CUdeviceptr source, uint64_t patience) {
    struct job_list list = {block->context, .jobs_left = 1};
    bool is_large = block->user.size > MOST_IN_OWN_KERNEL;
    if (is_large &&
        driver.cuMemsetD8Async(block->user.start, 0, block->user.size, context_own_stream(block->context)))
        return false;
    {
        HOLD(LOCK_GUARD);
        struct canary_job *job = job_with_room(&list);
        if (!job) return false;
        add_write(job, block);
        if (source)
            add_copy(job, block, source, block->user.start);
        else
            canary_job_add(job, (struct canary_target){block}, TASK_FILL,
                           is_large ? (struct range){0} : block->user, 0);
    }
    return run_in_own_stream(&list, patience);
}

void canaries_check_before_reuse(struct block *block, const struct stack *at, uint64_t patience) {
    struct job_list list = list_for_call(block->context, NULL, at, 1);
    {
        HOLD(LOCK_GUARD);
        bool is_needed = patience && block->canary == CANARY_WRITTEN && may_have_changed(block);
        struct canary_job *job = is_needed ? job_with_room(&list) : NULL;
        if (job) add_check(job, block);
    }
    run_in_own_stream(&list, patience);
}

static void add_last_work(struct canary_job *job, struct block *block, struct block_end end) {
    bool is_checkable = is_checkable_in(block, job->context, end.stream);
    if (!block_is_paged(block)) {
        if (is_checkable) add_canaries(job, block, TASK_CHECK_AND_ZERO);
        block->is_zeroed = is_checkable;
        block_set_canary(block, CANARY_NONE);
        return;
    }
    if (end.stays_mapped && !end.stream && block->kind == MEMORY_DEVICE && !block->extras->has_fingerprint)
        canary_job_add(job, (struct canary_target){block, FOR_TAKING_FINGERPRINT}, TASK_HASH,
                       fingerprinted(block), 0);
    // In a stream, this keeps the block in use, and so mapped, until the stream gets there.
    if (end.stream)
        canary_job_add(job, (struct canary_target){block}, TASK_CHECK, (struct range){0}, 0);
    else if (block->extras->native_copy && !end.is_untouched)
        add_copy(job, block, block->user.start, block->extras->native_copy);
    if (is_checkable && may_have_changed(block)) add_check(job, block);
}

void canaries_check_at_free(struct block *block, struct block_end end) {
    // A stream-ordered free may be in a stream of another context.
    struct context *context = end.stream ? context_of_stream(end.stream) : block->context;
    if (!context || !is_mapped_for(block, context) || !context_own_stream(context)) return;
    struct job_list list = list_for_call(context, end.stream, end.at, 1);
    {
        HOLD(LOCK_GUARD);
        struct canary_job *job = job_with_room(&list);
        if (job) add_last_work(job, block, end);
    }
    if (end.stream)
        device_job_release(send_all(&list, end.stream));
    else
        run_in_own_stream(&list, end.patience);
}

// Adds blocks from `address` on until the list is full. Returns where to go on.
static uintptr_t add_to_sweep(struct job_list *list, uintptr_t address) {
    HOLD(LOCK_GUARD);
    for (struct block *block; (block = block_from(address)); address = range_end(block->extent)) {
        if (block->context != list->context || block->canary != CANARY_WRITTEN || !may_have_changed(block))
            continue;
        struct canary_job *job = job_with_room(list);
        if (!job) break;
        add_check(job, block);
    }
    return address;
}

void canaries_sweep_context(struct context *context, const struct stack *at) {
    if (context->ended || context->fatal_status || !context_own_stream(context)) return;
    uintptr_t next = 0;
    for (struct job_list list = {0}; canary_jobs_await(context) && !list.jobs_left;) {
        list = list_for_call(context, NULL, at, JOBS_PER_SWEEP);
        next = add_to_sweep(&list, next);
        device_job_release(send_all(&list, context_own_stream(context)));
    }
}
