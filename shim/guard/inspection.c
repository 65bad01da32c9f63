#include "guard/inspection.h"

#include "base/lock.h"
#include "guard/pieces.h"
#include "guard/plan.h"
#include "guard/quarantine.h"
#include "report/summary.h"
#include "state/handles.h"

// A program can allocate a great many blocks between two launches. The rest wait their turn.
enum { MOST_PAINTED_PER_LAUNCH = 256, MOST_BANDS_PER_BLOCK = 2 };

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
    struct range room = block_is_paged(block) ? block->extras->pages : block->extent;
    if (block->life == BLOCK_QUARANTINED) {
        add_band(inspection, block, DAMAGE_FREED, start, smaller(end, start + POISON_BYTES));
    } else {
        add_band(inspection, block, DAMAGE_BEFORE, larger(room.start, start - CANARY_BYTES), start);
        add_band(inspection, block, DAMAGE_AFTER, end, smaller(range_end(room), end + CANARY_BYTES));
    }
    block->checked_at = inspection->task == BANDS_CHECK ? (uint32_t)summary_counted(TALLY_LAUNCHES) : 0;
}

// Pool memory is the program's only in the order of its own stream.
static bool is_within_reach(const struct block *block, const struct context *context, CUstream stream) {
    return block->context == context &&
           (block->kind != MEMORY_POOL || block->stream == stream_identity(stream));
}

static struct block *block_of(const struct reference *reference) {
    return reference->is_piece ? piece_at(reference->block.start) : block_at(reference->block.start);
}

static void add_for_painting(struct inspection *inspection, struct block *block, CUstream stream) {
    if (!block || (block->paint != PAINT_DUE && block->paint != PAINT_ON_USE) ||
        !is_within_reach(block, inspection->context, stream))
        return;
    if (block->life == BLOCK_QUARANTINED && (block->users || quarantine_retire_if_affordable(block))) return;
    size_t before = inspection->count;
    add_block(inspection, block);
    block_set_paint(block, inspection->count == before ? PAINT_NONE : PAINT_QUEUED);
    if (block->kind != MEMORY_POOL) block->stream = 0; // Until the errand is really in the stream.
}

static struct inspection *next_painting(const struct launch *launch, size_t *budget) {
    HOLD(LOCK_GUARD);
    if (TAILQ_EMPTY(blocks_due()) && !pieces_any()) return NULL;
    struct inspection *inspection = inspection_new(launch->context, BANDS_FILL, NULL);
    if (!inspection) return NULL;
    for (size_t i = 0; i < launch->reference_count && has_room(inspection); i++)
        add_for_painting(inspection, block_of(&launch->references[i]), launch->stream);
    struct block *block = TAILQ_FIRST(blocks_due());
    for (struct block *next; block && has_room(inspection) && *budget > 0; block = next, --*budget) {
        next = TAILQ_NEXT(block, in_due_list);
        add_for_painting(inspection, block, launch->stream);
    }
    if (inspection->count) return inspection;
    inspection_discard(inspection, false);
    return NULL;
}

void inspection_prepare(const struct launch *launch) {
    size_t budget = MOST_PAINTED_PER_LAUNCH;
    for (struct inspection *inspection; (inspection = next_painting(launch, &budget));)
        if (!inspection_send(inspection, launch->stream, NULL)) return;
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

static bool has_canary(const struct block *block) {
    return block->life == BLOCK_QUARANTINED || block_cost(block) > 0;
}

// A write through a pointer to const is so rare that a line's first launches, and the sweeps, can find it.
static bool needs_check(const struct launch *launch, const struct reference *reference) {
    return (reference->has_canary || reference->freed) && !(launch->routine && reference->read_only);
}

size_t inspection_bands_for(const struct launch *launch) {
    size_t bands = 0;
    for (size_t i = 0; i < launch->reference_count; i++)
        bands += needs_check(launch, &launch->references[i]) ? MOST_BANDS_PER_BLOCK : 0;
    return bands;
}

void inspection_add_checks(struct inspection **inspection, const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count && launch_is_selected(launch); i++) {
        const struct reference *reference = &launch->references[i];
        struct block *block = needs_check(launch, reference) ? block_of(reference) : NULL;
        if (!block || !is_checkable(block, launch->context, launch->stream)) continue;
        if (!*inspection) *inspection = inspection_new(launch->context, BANDS_CHECK, NULL);
        if (*inspection && has_room(*inspection) && !covers(*inspection, block))
            add_block(*inspection, block);
    }
}

struct inspection *inspection_after(struct launch *launch, struct inspection *checks) {
    struct inspection *inspection = checks ? checks : inspection_new(launch->context, BANDS_CHECK, NULL);
    if (inspection) inspection->launch = launch_hold(launch);
    return inspection;
}

inspection_id inspection_follow(struct launch *launch) {
    struct inspection *inspection = NULL;
    {
        HOLD(LOCK_GUARD);
        inspection_add_checks(&inspection, launch);
        inspection = inspection_after(launch, inspection);
    }
    return inspection ? inspection_send(inspection, launch->stream, NULL) : 0;
}

static bool needs_sweep(const struct block *block) {
    return block->paint == PAINT_DRY && has_canary(block) && !block->damaged &&
           block->checked_at != (uint32_t)summary_counted(TALLY_LAUNCHES);
}

static void send_and_await(struct inspection *inspection) {
    struct context *context = inspection->context;
    inspection_await(inspection_send(inspection, context_own_stream(context), NULL), context, LONGEST_WAIT);
    inspections_collect(true);
}

void inspection_sweep_block(struct block *block, CUstream stream, const struct stack *at) {
    struct inspection *inspection;
    {
        HOLD(LOCK_GUARD);
        // In a stream, the errand also keeps a paged block in use until the stream gets there.
        bool holds_block = stream && block_is_paged(block);
        bool checks = stream ? block->paint == PAINT_DRY || is_checkable(block, block->context, stream)
                             : needs_sweep(block);
        inspection = checks || holds_block ? inspection_new(block->context, BANDS_CHECK, at) : NULL;
        if (!inspection) return;
        if (checks) add_block(inspection, block);
        if (holds_block && !inspection->count) {
            inspection->bands[0] = (struct band){0};
            inspection->targets[inspection->count++] = (struct target){.block = block};
            block->users++;
        }
    }
    if (stream)
        inspection_send(inspection, stream, NULL);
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
                                       ? inspection_new(sweep->context, BANDS_CHECK, sweep->at)
                                       : NULL;
        if (!batch) return;
        sweep->batches[sweep->count++] = batch;
    }
    add_block(sweep->batches[sweep->count - 1], block);
}

void inspection_sweep_context(struct context *context, const struct stack *at) {
    if (context->ended || context->fatal_status || !context_own_stream(context)) return;
    inspection_send_passengers(NULL);
    bool in_time = inspections_await_all(context);
    for (struct sweep sweep = {context, at, .count = 1}; in_time && sweep.count;) {
        sweep.count = 0;
        {
            HOLD(LOCK_GUARD);
            blocks_visit(add_to_sweep, &sweep);
        }
        for (size_t i = 0; i < sweep.count; i++)
            inspection_send(sweep.batches[i], context_own_stream(context), NULL);
        in_time = inspections_await_all(context);
    }
}
