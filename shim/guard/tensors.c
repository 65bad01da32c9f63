#include "guard/tensors.h"

#include "base/arena.h"
#include "base/lock.h"
#include "guard/canaries.h"
#include "guard/quarantine.h"
#include "guard/release.h"
#include "real/driver.h"
#include "state/handles.h"

// Asking how far the GPU has got costs about as much as a launch.
enum { FREES_PER_FENCE = 48, LONGEST_STAY = 1 << 16 };
#define BYTES_PER_FENCE (256 * MIB)

// Times are counts of frees. The fence is an event that covers all the context's work up to `fenced`.
struct shelf {
    struct context *context;
    CUevent fence;
    uint64_t frees, fenced, finished;
    size_t frees_since_look, bytes_since_look;
    size_t bytes, waste;
    struct block_list by_age, by_size[1024];
};
static struct shelf *shelves[MOST_DEVICES];

// NULL for a device's second context, which no framework makes.
static struct shelf *shelf_of(struct context *context) {
    struct shelf **shelf = &shelves[(unsigned)context->device % MOST_DEVICES];
    if (!*shelf && (*shelf = arena_take(sizeof **shelf))) {
        (*shelf)->context = context;
        TAILQ_INIT(&(*shelf)->by_age);
        FOR_EACH_ITEM (list, (*shelf)->by_size) {
            TAILQ_INIT(list);
        }
    }
    return *shelf && (*shelf)->context == context ? *shelf : NULL;
}

static struct block_list *list_for(struct shelf *shelf, size_t size, bool with_slack) {
    return &shelf->by_size[hash_word(0, 2 * size + with_slack) % COUNT_OF(shelf->by_size)];
}

static size_t bytes_of(const struct block *block) { return block->user.size + block_cost(block); }

static void put(struct shelf *shelf, struct block *block) {
    block->life = BLOCK_SHELVED;
    block->extras->shelved_at = ++shelf->frees;
    TAILQ_INSERT_TAIL(&shelf->by_age, block, in_age_order);
    TAILQ_INSERT_TAIL(list_for(shelf, block->user.size, block->has_slack), block, extras->in_size_order);
    shelf->bytes += bytes_of(block);
    shelf->waste += block_cost(block);
    shelf->frees_since_look++;
    shelf->bytes_since_look += block->user.size;
}

static struct block *take(struct shelf *shelf, struct block *block) {
    TAILQ_REMOVE(&shelf->by_age, block, in_age_order);
    TAILQ_REMOVE(list_for(shelf, block->user.size, block->has_slack), block, extras->in_size_order);
    shelf->bytes -= bytes_of(block);
    shelf->waste -= block_cost(block);
    block->life = BLOCK_LIVE;
    return block;
}

static struct block *first_ready(struct shelf *shelf, size_t size, bool with_slack) {
    struct block *block;
    TAILQ_FOREACH(block, list_for(shelf, size, with_slack), extras->in_size_order) {
        if (block->extras->shelved_at > shelf->finished) break;
        if (block->user.size == size && (with_slack || !block->has_slack) && !block->damaged) return block;
    }
    return NULL;
}

struct block *tensors_reuse(struct context *context, size_t size, bool with_slack) {
    struct shelf *shelf = shelf_of(context);
    struct block *block = shelf ? first_ready(shelf, size, with_slack) : NULL;
    if (!block && shelf && with_slack) block = first_ready(shelf, size, false);
    return block ? take(shelf, block) : NULL;
}

bool tensors_have_shelf(struct context *context) { return shelf_of(context) != NULL; }

void tensors_shelve(struct block *block) { put(shelf_of(block->context), block); }

// False if the driver has no such fence.
static bool advance_fence(struct shelf *shelf) {
    IGNORE_OTHER_CAPTURES();
    USE_CONTEXT(shelf->context->handle);
    if (!shelf->fence && driver.cuEventCreate(&shelf->fence, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    if (shelf->fenced > shelf->finished && driver.cuEventQuery(shelf->fence) != CUDA_SUCCESS) return true;
    shelf->finished = shelf->fenced;
    if (driver.cuCtxRecordEvent(shelf->context->handle, shelf->fence) != CUDA_SUCCESS) return false;
    shelf->fenced = shelf->frees;
    return true;
}

// Sizes that do not come again must not use up the budget. Their pages serve other sizes from the quarantine.
static void clear_out_old_blocks(struct shelf *shelf) {
    for (struct block *block = TAILQ_FIRST(&shelf->by_age), *next; block; block = next) {
        next = TAILQ_NEXT(block, in_age_order);
        bool crowded = shelf->waste > guards_of(shelf->context->device)->budget / 4;
        if (block->extras->shelved_at > shelf->finished ||
            !(crowded || shelf->frees - block->extras->shelved_at > LONGEST_STAY))
            return;
        if (block_is_paged(block)) block_end_life(take(shelf, block));
    }
}

static bool is_time_to_look(struct context *context) {
    HOLD(LOCK_GUARD);
    const struct shelf *shelf = shelf_of(context);
    return shelf &&
           (shelf->frees_since_look >= FREES_PER_FENCE || shelf->bytes_since_look >= BYTES_PER_FENCE);
}

// False if the shelf must be emptied.
static bool look(struct context *context) {
    HOLD(LOCK_GUARD);
    struct shelf *shelf = shelf_of(context);
    if (!shelf || streams_any_capturing()) return true;
    shelf->frees_since_look = shelf->bytes_since_look = 0;
    if (!advance_fence(shelf)) return false;
    clear_out_old_blocks(shelf);
    return shelf->bytes < guards_of(context->device)->memory / 2;
}

void tensors_tend(struct context *context) {
    if (!is_time_to_look(context)) return;
    if (!look(context)) tensors_drain(context);
    canary_jobs_collect(true); // And their damage must be told while their records are still there.
}

static uint64_t frees_to_drain(struct context *context) {
    HOLD(LOCK_GUARD);
    const struct shelf *shelf = shelf_of(context);
    return shelf && shelf->bytes && !streams_any_capturing() ? shelf->frees : 0;
}

// Ends the oldest block that was freed by `time`. `native` gets what is left for the driver to free.
static bool end_oldest(struct context *context, uint64_t time, CUdeviceptr *native) {
    HOLD(LOCK_GUARD);
    struct shelf *shelf = shelf_of(context);
    struct block *block = shelf ? TAILQ_FIRST(&shelf->by_age) : NULL;
    if (!block || block->extras->shelved_at > time) {
        quarantine_drain();
        return false;
    }
    *native = block_is_paged(block) ? 0 : block->extent.start;
    block_end_life(take(shelf, block));
    return true;
}

bool tensors_drain(struct context *context) {
    uint64_t time = context ? frees_to_drain(context) : 0;
    if (!time) return false;
    if (wait_as_free_does(context) != CUDA_SUCCESS) return false;
    canary_jobs_collect(true);
    USE_CONTEXT(context->handle);
    for (CUdeviceptr native; end_oldest(context, time, &native);)
        if (native) driver.cuMemFree_v2(native);
    return true;
}

void tensors_end_context(const struct context *context) {
    struct shelf **shelf = &shelves[(unsigned)context->device % MOST_DEVICES];
    if (!*shelf || (*shelf)->context != context) return;
    while (!TAILQ_EMPTY(&(*shelf)->by_age)) take(*shelf, TAILQ_FIRST(&(*shelf)->by_age));
    *shelf = NULL;
}
