#include "guard/inspection.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "device/errand.h"
#include "guard/quarantine.h"
#include "report/summary.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <stdlib.h>

// A program can allocate a great many blocks between two launches. The rest wait their turn.
enum { MOST_PAINTED_PER_LAUNCH = 256, MOST_BANDS_PER_BLOCK = 2 };

struct inspection {
    inspection_id id;
    struct errand *errand;
    struct context *context;
    enum band_task task;
    bool abandoned;
    uint64_t started;
    struct launch *launch;
    const struct stack *at;
    size_t count;
    struct band bands[MOST_BANDS];
    struct target {
        struct block *block;
        enum damage_place place;
        struct range user; // The block may be freed, or even reused, before the result is in.
    } targets[MOST_BANDS];
    TAILQ_ENTRY(inspection) in_order;
};

static TAILQ_HEAD(, inspection) outstanding = TAILQ_HEAD_INITIALIZER(outstanding);
static struct recycler recycler = {.record_size = sizeof(struct inspection)};
static inspection_id last_id;
static atomic_size_t outstanding_count, abandoned_count;

static struct damage damages[MOST_BANDS];
static atomic_size_t damage_count;

// Reads as NaN in float and double, and as a huge index in int. It differs from block to block,
// so that copying one block's canary over another's shows too.
static uint32_t pattern_of(const struct block *block) {
    return 0x7ff58080U | (uint32_t)(hash_word(0, block->serial) & 0x3f3f);
}

static void add_band(struct inspection *inspection, struct block *block, enum damage_place place,
                     uintptr_t start, uintptr_t end) {
    if (start >= end) return;
    inspection->bands[inspection->count] = (struct band){start, (uint32_t)(end - start), pattern_of(block)};
    inspection->targets[inspection->count++] = (struct target){block, place, block->user};
    block->users++;
}

static bool has_room(const struct inspection *inspection) {
    return inspection->count + MOST_BANDS_PER_BLOCK <= MOST_BANDS;
}

static void add_block(struct inspection *inspection, struct block *block) {
    uintptr_t start = block->user.start;
    uintptr_t end = range_end(block->user);
    struct range room = block_is_paged(block) ? block->pages : block->extent;
    if (block->life == BLOCK_QUARANTINED) {
        add_band(inspection, block, DAMAGE_FREED, start, smaller(end, start + POISON_BYTES));
    } else {
        add_band(inspection, block, DAMAGE_BEFORE, larger(room.start, start - CANARY_BYTES), start);
        add_band(inspection, block, DAMAGE_AFTER, end, smaller(range_end(room), end + CANARY_BYTES));
    }
    block->checked_at = inspection->task == BANDS_CHECK ? summary_counted(TALLY_LAUNCHES) : 0;
}

static struct inspection *new_inspection(struct context *context, enum band_task task,
                                         const struct stack *at) {
    struct inspection *inspection = recycler_take(&recycler);
    if (!inspection) return NULL;
    inspection->id = ++last_id;
    inspection->started = clock_now();
    inspection->context = context;
    inspection->task = task;
    inspection->at = at;
    return inspection;
}

static bool is_still_painted(const struct target *target) {
    return target->block->paint != PAINT_NONE && target->block->paint != PAINT_DUE &&
           (target->place == DAMAGE_FREED) == (target->block->life == BLOCK_QUARANTINED);
}

static void discard(struct inspection *inspection, bool ran) {
    for (struct target *target = inspection->targets; target < inspection->targets + inspection->count;
         target++) {
        if (inspection->task == BANDS_FILL && is_still_painted(target))
            block_set_paint(target->block, ran ? PAINT_DRY : PAINT_NONE);
        block_unuse(target->block);
    }
    if (inspection->errand) {
        TAILQ_REMOVE(&outstanding, inspection, in_order);
        outstanding_count--;
        abandoned_count -= inspection->abandoned;
        errand_release(inspection->errand);
    }
    launch_release(inspection->launch);
    recycler_give(&recycler, inspection);
}

// Call without the lock: a launch can block while its stream's queue is full.
static inspection_id send(struct inspection *inspection, CUstream stream) {
    struct errand *errand =
        errand_start(inspection->context, stream, inspection->task, inspection->bands, inspection->count);
    if (!errand) {
        inspections_collect(true);
        errand =
            errand_start(inspection->context, stream, inspection->task, inspection->bands, inspection->count);
    }
    HOLD(LOCK_GUARD);
    if (!errand) {
        discard(inspection, false);
        return 0;
    }
    for (size_t i = 0; inspection->task == BANDS_FILL && i < inspection->count; i++)
        if (inspection->targets[i].block->kind != MEMORY_POOL)
            inspection->targets[i].block->stream = stream_identity(stream);
    inspection->errand = errand;

    TAILQ_INSERT_TAIL(&outstanding, inspection, in_order);
    outstanding_count++;
    return inspection->id;
}

// Pool memory is the program's only in the order of its own stream.
static bool is_within_reach(const struct block *block, const struct context *context, CUstream stream) {
    return block->context == context &&
           (block->kind != MEMORY_POOL || block->stream == stream_identity(stream));
}

static void add_for_painting(struct inspection *inspection, struct block *block, CUstream stream) {
    if (!block || block->paint != PAINT_DUE || !is_within_reach(block, inspection->context, stream)) return;
    if (block->life == BLOCK_QUARANTINED && (block->users || quarantine_retire_if_affordable(block))) return;
    size_t before = inspection->count;
    add_block(inspection, block);
    block_set_paint(block, inspection->count == before ? PAINT_NONE : PAINT_QUEUED);
    if (block->kind != MEMORY_POOL) block->stream = 0; // Until the errand is really in the stream.
}

static struct inspection *next_painting(const struct launch *launch, size_t *budget) {
    HOLD(LOCK_GUARD);
    if (TAILQ_EMPTY(blocks_due())) return NULL;
    struct inspection *inspection = new_inspection(launch->context, BANDS_FILL, NULL);
    if (!inspection) return NULL;
    for (size_t i = 0; i < launch->reference_count && has_room(inspection); i++)
        add_for_painting(inspection, block_at(launch->references[i].block.start), launch->stream);
    struct block *block = TAILQ_FIRST(blocks_due());
    for (struct block *next; block && has_room(inspection) && *budget > 0; block = next, --*budget) {
        next = TAILQ_NEXT(block, in_due_list);
        add_for_painting(inspection, block, launch->stream);
    }
    if (inspection->count) return inspection;
    discard(inspection, false);
    return NULL;
}

void inspection_prepare(const struct launch *launch) {
    size_t budget = MOST_PAINTED_PER_LAUNCH;
    for (struct inspection *inspection; (inspection = next_painting(launch, &budget));)
        if (!send(inspection, launch->stream)) return;
}

static bool is_checkable(const struct block *block, const struct context *context, CUstream stream) {
    return is_within_reach(block, context, stream) &&
           (block->paint == PAINT_DRY ||
            (block->paint == PAINT_QUEUED && block->stream == stream_identity(stream)));
}

static bool covers(const struct inspection *inspection, const struct block *block) {
    for (size_t i = 0; i < inspection->count; i++)
        if (inspection->targets[i].block == block) return true;
    return false;
}

static struct inspection *plan_following(struct launch *launch) {
    HOLD(LOCK_GUARD);
    struct inspection *inspection = new_inspection(launch->context, BANDS_CHECK, NULL);
    if (!inspection) return NULL;
    inspection->launch = launch_hold(launch);
    for (size_t i = 0; i < launch->reference_count && has_room(inspection) && launch_is_selected(launch);
         i++) {
        struct block *block = block_at(launch->references[i].block.start);
        if (block && is_checkable(block, launch->context, launch->stream) && !covers(inspection, block))
            add_block(inspection, block);
    }
    return inspection;
}

inspection_id inspection_follow(struct launch *launch) {
    struct inspection *inspection = plan_following(launch);
    return inspection ? send(inspection, launch->stream) : 0;
}

static struct inspection *find(inspection_id id) {
    struct inspection *inspection;
    TAILQ_FOREACH(inspection, &outstanding, in_order) {
        if (inspection->id == id) break;
    }
    return inspection;
}

// Spinning on the receipts alone keeps the lock free for other threads.
struct awaited {
    const struct inspection *inspection;
    const struct errand *errand;
    inspection_id id;
};

static bool has_finished(const void *state) {
    const struct awaited *awaited = state;
    // Another thread may have collected it. Records are recycled, but never unmapped.
    return errand_done(awaited->errand) ||
           __atomic_load_n(&awaited->inspection->id, __ATOMIC_RELAXED) != awaited->id;
}

bool inspection_await(inspection_id id, const struct context *context, uint64_t patience) {
    struct awaited awaited = {.id = id};
    {
        HOLD(LOCK_GUARD);
        awaited.inspection = find(id);
        if (!awaited.inspection) return true;
        awaited.errand = awaited.inspection->errand;
    }
    return context_await(context, patience, has_finished, &awaited);
}

void inspection_abandon(inspection_id id) {
    HOLD(LOCK_GUARD);
    struct inspection *inspection = find(id);
    if (!inspection || inspection->abandoned) return;
    inspection->abandoned = true;
    abandoned_count++;
}

bool inspections_abandoned(void) { return abandoned_count > 0; }

bool inspections_outstanding(void) { return outstanding_count > 0; }

static void note_damage(struct inspection *inspection) {
    struct block *culprits[MOST_BANDS];
    size_t count = 0;
    for (size_t i = 0; i < inspection->count && damage_count < COUNT_OF(damages); i++) {
        struct band_receipt receipt = errand_receipt(inspection->errand, i);
        const struct target *target = &inspection->targets[i];
        if (!receipt.changed || target->block->damaged) continue;
        // Freed in another stream, its bytes may have had a new owner by the time that we looked.
        if (inspection->launch && target->block->kind == MEMORY_POOL && target->block->life == BLOCK_GONE)
            continue;
        culprits[count++] = target->block;
        damages[damage_count] =
            (struct damage){target->place,
                            target->user,
                            {inspection->bands[i].address + receipt.first, receipt.last - receipt.first + 1},
                            receipt.changed,
                            block_is_paged(target->block),
                            launch_hold(inspection->launch),
                            inspection->at};
        damage_count++;
    }
    // The check only reads, so the same bytes would be blamed on every later kernel.
    while (count > 0) culprits[--count]->damaged = true;
}

void inspections_collect(bool thoroughly) {
    if (!outstanding_count) return;
    HOLD(LOCK_GUARD);
    uint64_t now = clock_now();
    for (struct inspection *inspection = TAILQ_FIRST(&outstanding), *next; inspection; inspection = next) {
        next = TAILQ_NEXT(inspection, in_order);
        if (!errand_done(inspection->errand)) {
            if (!thoroughly && !inspection->abandoned) return;
            continue;
        }
        // After a fault the stream runs on, but only once the dump is written, which takes far longer than
        // this.
        if (now - inspection->started > MILLISECOND && dump_begun()) return;
        if (inspection->task == BANDS_CHECK) note_damage(inspection);
        discard(inspection, true);
    }
}

struct launch *inspections_find(const struct context *context,
                                bool (*accept)(struct launch *launch, void *state), void *state) {
    struct launch *candidates[64];
    size_t count = 0;
    {
        HOLD(LOCK_GUARD);
        struct inspection *inspection;
        TAILQ_FOREACH(inspection, &outstanding, in_order) {
            if (inspection->context == context && inspection->launch && inspection->launch->number &&
                count < COUNT_OF(candidates))
                candidates[count++] = launch_hold(inspection->launch);
        }
    }
    struct launch *found = NULL;
    for (size_t i = 0; i < count; i++) {
        if (accept(candidates[i], state) && !found)
            found = candidates[i];
        else
            launch_release(candidates[i]);
    }
    return found;
}

void inspections_drop(const struct context *context) {
    HOLD(LOCK_GUARD);
    for (struct inspection *inspection = TAILQ_FIRST(&outstanding), *next; inspection; inspection = next) {
        next = TAILQ_NEXT(inspection, in_order);
        if (inspection->context == context) discard(inspection, false);
    }
}

bool inspection_take_damage(struct damage *damage) {
    if (!damage_count) return false;
    HOLD(LOCK_GUARD);
    if (!damage_count) return false;
    *damage = damages[0];
    memmove(damages, damages + 1, --damage_count * sizeof *damages);
    return true;
}

static bool needs_sweep(const struct block *block) {
    return block->paint == PAINT_DRY && !block->damaged &&
           block->checked_at != summary_counted(TALLY_LAUNCHES);
}

static bool send_and_await(struct inspection *inspection) {
    struct context *context = inspection->context;
    bool finished = inspection_await(send(inspection, context_own_stream(context)), context, LONGEST_WAIT);
    inspections_collect(true);
    return finished;
}

void inspection_sweep_block(struct block *block, CUstream stream, const struct stack *at) {
    struct inspection *inspection;
    {
        HOLD(LOCK_GUARD);
        // In a stream, the errand also keeps a paged block in use until the stream gets there.
        bool holds_block = stream && block_is_paged(block);
        bool checks = stream ? block->paint == PAINT_DRY || is_checkable(block, block->context, stream)
                             : needs_sweep(block);
        inspection = checks || holds_block ? new_inspection(block->context, BANDS_CHECK, at) : NULL;
        if (!inspection) return;
        if (checks) add_block(inspection, block);
        if (holds_block && !inspection->count) {
            inspection->targets[inspection->count++] = (struct target){.block = block};
            block->users++;
        }
    }
    if (stream)
        send(inspection, stream);
    else
        send_and_await(inspection);
}

struct sweep {
    struct context *context;
    const struct stack *at;
    struct inspection *batches[256];
    size_t count;
};

static void add_to_sweep(void *record, void *state) {
    struct block *block = record;
    struct sweep *sweep = state;
    if (block->context != sweep->context || !needs_sweep(block)) return;
    if (!sweep->count || !has_room(sweep->batches[sweep->count - 1])) {
        struct inspection *batch = sweep->count < COUNT_OF(sweep->batches)
                                       ? new_inspection(sweep->context, BANDS_CHECK, sweep->at)
                                       : NULL;
        if (!batch) return;
        sweep->batches[sweep->count++] = batch;
    }
    add_block(sweep->batches[sweep->count - 1], block);
}

static bool all_collected(const void *state) {
    (void)state;
    inspections_collect(true);
    return !outstanding_count || dump_begun();
}

void inspections_settle(void) {
    for (uint64_t start = clock_now(); !all_collected(NULL) && clock_now() - start < MILLISECOND;) continue;
}

void inspection_sweep_context(struct context *context, const struct stack *at) {
    if (context->ended || context->fatal_status || !context_own_stream(context)) return;
    bool in_time = context_await(context, LONGEST_WAIT, all_collected, NULL) && !dump_begun();
    for (struct sweep sweep = {context, at, .count = 1}; in_time && sweep.count;) {
        sweep.count = 0;
        {
            HOLD(LOCK_GUARD);
            blocks_visit(add_to_sweep, &sweep);
        }
        for (size_t i = 0; i < sweep.count; i++) send(sweep.batches[i], context_own_stream(context));
        in_time = context_await(context, LONGEST_WAIT, all_collected, NULL);
    }
}
