#include "guard/pending.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "guard/plan.h"
#include "state/handles.h"

#include <stdatomic.h>

static TAILQ_HEAD(, inspection) outstanding = TAILQ_HEAD_INITIALIZER(outstanding);
static struct recycler recycler = {.record_size = sizeof(struct inspection)};
static inspection_id last_id;
static uint64_t last_progress;
static atomic_size_t outstanding_count, abandoned_count;

static struct damage damages[MOST_BANDS];
static atomic_size_t damage_count;

struct passengers waiting_passengers;
struct inspection *passengers_check;

struct inspection *inspection_new(struct context *context, enum band_task task, const struct stack *at) {
    struct inspection *inspection = recycler_take_unzeroed(&recycler);
    if (!inspection) return NULL;
    memset(inspection, 0, offsetof(struct inspection, bands));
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

static void release_passengers(struct passengers *passengers) {
    while (passengers->count > 0) launch_release(passengers->launches[--passengers->count]);
}

void inspection_discard(struct inspection *inspection, bool ran) {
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
    release_passengers(&inspection->passengers);
    recycler_give(&recycler, inspection);
}

inspection_id inspection_send(struct inspection *inspection, CUstream stream, struct passengers *boarding) {
    struct errand *errand =
        errand_start(inspection->context, stream, inspection->task, inspection->bands, inspection->count);
    if (!errand) {
        inspections_collect(true);
        errand =
            errand_start(inspection->context, stream, inspection->task, inspection->bands, inspection->count);
    }
    HOLD(LOCK_GUARD);
    if (!errand) {
        // After a fault they are still needed, to name the culprit.
        if (boarding && boarding->count == MOST_PASSENGERS) release_passengers(boarding);
        inspection_discard(inspection, false);
        return 0;
    }
    for (size_t i = 0; inspection->task == BANDS_FILL && i < inspection->count; i++)
        if (inspection->targets[i].block->kind != MEMORY_POOL)
            inspection->targets[i].block->stream = stream_identity(stream);
    inspection->errand = errand;
    inspection->sent = clock_now();
    if (boarding) {
        inspection->passengers = *boarding;
        boarding->count = 0;
    }

    TAILQ_INSERT_TAIL(&outstanding, inspection, in_order);
    outstanding_count++;
    return inspection->id;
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
    const struct errand *errand;
    uint64_t releases;
};

static bool has_finished(const void *state) {
    const struct awaited *awaited = state;
    // Another thread may have collected it.
    return errand_done(awaited->errand) || errand_releases(awaited->errand) != awaited->releases;
}

bool inspection_await(inspection_id id, const struct context *context, uint64_t patience) {
    struct awaited awaited;
    {
        HOLD(LOCK_GUARD);
        const struct inspection *inspection = find(id);
        if (!inspection) return true;
        awaited = (struct awaited){inspection->errand, errand_releases(inspection->errand)};
    }
    return context_await(context, patience, has_finished, &awaited);
}

bool inspection_has_finished(inspection_id id) {
    HOLD(LOCK_GUARD);
    const struct inspection *inspection = find(id);
    return !inspection || errand_done(inspection->errand);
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

// Of launches that shared a check, the first that could write to the block is blamed.
static void blame_passengers(struct damage *damage, const struct passengers *passengers) {
    for (size_t i = 0; i < passengers->count; i++) {
        struct launch *launch = passengers->launches[i];
        bool may_write = false;
        for (size_t j = 0; j < launch->reference_count; j++)
            may_write |=
                launch->references[j].block.start == damage->block.start && !launch->references[j].read_only;
        if (may_write && damage->launch) damage->other_suspects++;
        if (may_write && !damage->launch) damage->launch = launch_hold(launch);
    }
}

static void note_damage(struct inspection *inspection) {
    struct block *culprits[MOST_BANDS];
    size_t count = 0;
    for (size_t i = 0; i < inspection->count && damage_count < COUNT_OF(damages); i++) {
        struct band_receipt receipt = errand_receipt(inspection->errand, i);
        const struct target *target = &inspection->targets[i];
        if (!receipt.changed || target->block->damaged) continue;
        // Freed in another stream, its bytes may have had a new owner by the time that we looked.
        if (!inspection->at && target->block->kind == MEMORY_POOL && target->block->life == BLOCK_GONE)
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
        if (!inspection->launch) blame_passengers(&damages[damage_count], &inspection->passengers);
        damage_count++;
    }
    // The check only reads, so the same bytes would be blamed on every later kernel.
    while (count > 0) culprits[--count]->damaged = true;
}

void inspections_collect(bool thoroughly) {
    if (!outstanding_count) return;
    HOLD(LOCK_GUARD);
    uint64_t now = clock_now();
    bool dump_ruled_out = false;
    for (struct inspection *inspection = TAILQ_FIRST(&outstanding), *next; inspection; inspection = next) {
        next = TAILQ_NEXT(inspection, in_order);
        if (!errand_done(inspection->errand)) {
            if (!thoroughly && !inspection->abandoned) return;
            continue;
        }
        // After a fault the stream runs on, but only once the dump is written, which takes far longer than
        // this.
        if (!dump_ruled_out && now - inspection->started > MILLISECOND) {
            if (dump_begun()) return;
            dump_ruled_out = true;
        }
        last_progress = now;
        if (inspection->task == BANDS_CHECK) note_damage(inspection);
        inspection_discard(inspection, true);
    }
}

enum { MOST_CANDIDATES = 256 };

static void add_candidates(struct launch *const *launches, size_t count, const struct context *context,
                           struct launch **candidates, size_t *found) {
    for (size_t i = 0; i < count && *found < MOST_CANDIDATES; i++)
        if (launches[i] && launches[i]->number && launches[i]->context == context)
            candidates[(*found)++] = launch_hold(launches[i]);
}

struct launch *inspections_find(const struct context *context,
                                bool (*accept)(struct launch *launch, void *state), void *state) {
    struct launch *candidates[MOST_CANDIDATES];
    size_t count = 0;
    {
        HOLD(LOCK_GUARD);
        struct inspection *inspection;
        TAILQ_FOREACH(inspection, &outstanding, in_order) {
            add_candidates(inspection->passengers.launches, inspection->passengers.count, context, candidates,
                           &count);
            add_candidates(&inspection->launch, 1, context, candidates, &count);
        }
        add_candidates(waiting_passengers.launches, waiting_passengers.count, context, candidates, &count);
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
    HOLD(LOCK_WINDOW);
    HOLD(LOCK_GUARD);
    if (waiting_passengers.count && waiting_passengers.launches[0]->context == context) {
        release_passengers(&waiting_passengers);
        if (passengers_check) inspection_discard(passengers_check, false);
        passengers_check = NULL;
    }
    for (struct inspection *inspection = TAILQ_FIRST(&outstanding), *next; inspection; inspection = next) {
        next = TAILQ_NEXT(inspection, in_order);
        if (inspection->context == context) inspection_discard(inspection, false);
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

static bool all_collected(const void *state) {
    (void)state;
    inspections_collect(true);
    return !outstanding_count || dump_begun();
}

void inspections_settle(void) {
    for (uint64_t start = clock_now(); !all_collected(NULL) && clock_now() - start < MILLISECOND;) continue;
}

bool inspections_await_all(const struct context *context) {
    return context_await(context, LONGEST_WAIT, all_collected, NULL) && !dump_begun();
}

struct launch *inspections_stalled(uint64_t *duration) {
    HOLD(LOCK_GUARD);
    const struct inspection *oldest = TAILQ_FIRST(&outstanding);
    if (!oldest) return NULL;
    *duration = clock_now() - larger(oldest->sent, last_progress);
    struct launch *launch = oldest->passengers.count ? oldest->passengers.launches[0] : oldest->launch;
    return launch && launch->number ? launch_hold(launch) : NULL;
}
