#include "guard/tensors.h"

#include "base/arena.h"
#include "base/lock.h"
#include "guard/canary_jobs.h"
#include "guard/native_copy.h"
#include "guard/quarantine.h"
#include "real/driver.h"
#include "state/handles.h"

// Asking how far the GPU has got costs about as much as a launch.
enum { FREES_PER_FENCE = 48, LONGEST_STAY = 1 << 16 };
#define BYTES_PER_FENCE (256 * MIB)

// Times are counts of frees. The fence is an event that covers all the context's work up to `fenced`.
struct cache {
    struct context *context;
    CUevent fence;
    uint64_t frees, fenced, finished;
    size_t frees_since_poll, bytes_since_poll;
    size_t bytes, waste;
    struct block_list by_age, by_size[1024];
};
static struct cache *caches[MOST_DEVICES];

// NULL for a device's second context, which no framework makes.
static struct cache *cache_of(struct context *context) {
    struct cache **cache = &caches[(unsigned)context->device % MOST_DEVICES];
    if (!*cache && (*cache = arena_take(sizeof **cache))) {
        (*cache)->context = context;
        TAILQ_INIT(&(*cache)->by_age);
        FOR_EACH_ITEM (list, (*cache)->by_size) {
            TAILQ_INIT(list);
        }
    }
    return *cache && (*cache)->context == context ? *cache : NULL;
}

static struct block_list *list_for(struct cache *cache, size_t size, bool with_slack) {
    return &cache->by_size[hash_word(0, 2 * size + with_slack) % COUNT_OF(cache->by_size)];
}

static size_t bytes_of(const struct block *block) { return block->user.size + block->cost; }

static void put(struct cache *cache, struct block *block) {
    block->life = BLOCK_CACHED;
    block->extras->cached_at = ++cache->frees;
    TAILQ_INSERT_TAIL(&cache->by_age, block, in_age_order);
    TAILQ_INSERT_TAIL(list_for(cache, block->user.size, block->has_slack), block, extras->in_size_order);
    cache->bytes += bytes_of(block);
    cache->waste += block->cost;
    cache->frees_since_poll++;
    cache->bytes_since_poll += block->user.size;
}

static struct block *take(struct cache *cache, struct block *block) {
    TAILQ_REMOVE(&cache->by_age, block, in_age_order);
    TAILQ_REMOVE(list_for(cache, block->user.size, block->has_slack), block, extras->in_size_order);
    cache->bytes -= bytes_of(block);
    cache->waste -= block->cost;
    block->life = BLOCK_LIVE;
    return block;
}

static struct block *first_ready(struct cache *cache, size_t size, bool with_slack) {
    struct block *block;
    TAILQ_FOREACH(block, list_for(cache, size, with_slack), extras->in_size_order) {
        if (block->extras->cached_at > cache->finished) break;
        if (block->user.size == size && (with_slack || !block->has_slack) && !block->damaged) return block;
    }
    return NULL;
}

struct block *tensors_reuse(struct context *context, size_t size, bool with_slack) {
    struct cache *cache = cache_of(context);
    struct block *block = cache ? first_ready(cache, size, with_slack) : NULL;
    if (!block && cache && with_slack) block = first_ready(cache, size, false);
    return block ? take(cache, block) : NULL;
}

bool tensors_have_cache(struct context *context) { return cache_of(context) != NULL; }

void tensors_cache(struct block *block) { put(cache_of(block->context), block); }

// Before CUDA 12.5 an event covers a whole context only where stream 0 is all that there is.
static CUresult record_fence(const struct cache *cache) {
    return DRIVER_HAS(cuCtxRecordEvent) || handles_counted().streams
               ? driver.cuCtxRecordEvent(cache->context->handle, cache->fence)
               : driver.cuEventRecord(cache->fence, CU_STREAM_LEGACY);
}

// False if the driver has no such fence.
static bool advance_fence(struct cache *cache) {
    IGNORE_OTHER_CAPTURES();
    USE_CONTEXT(cache->context->handle);
    if (!cache->fence && driver.cuEventCreate(&cache->fence, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    if (cache->fenced > cache->finished && driver.cuEventQuery(cache->fence) != CUDA_SUCCESS) return true;
    cache->finished = cache->fenced;
    if (record_fence(cache) != CUDA_SUCCESS) return false;
    cache->fenced = cache->frees;
    return true;
}

// Sizes that do not come again must not use up the budget. Their pages serve other sizes from the quarantine.
static void evict_old_blocks(struct cache *cache) {
    for (struct block *block = TAILQ_FIRST(&cache->by_age), *next; block; block = next) {
        next = TAILQ_NEXT(block, in_age_order);
        bool crowded = cache->waste > guards_of(cache->context->device)->budget / 4;
        if (block->extras->cached_at > cache->finished ||
            !(crowded || cache->frees - block->extras->cached_at > LONGEST_STAY))
            return;
        if (block_is_paged(block)) block_end_life(take(cache, block), true);
    }
}

static bool is_time_to_poll(struct context *context) {
    HOLD(LOCK_GUARD);
    const struct cache *cache = cache_of(context);
    return cache &&
           (cache->frees_since_poll >= FREES_PER_FENCE || cache->bytes_since_poll >= BYTES_PER_FENCE);
}

// False if the cache must be emptied.
static bool poll_fence(struct context *context) {
    HOLD(LOCK_GUARD);
    struct cache *cache = cache_of(context);
    if (!cache || streams_any_capturing()) return true;
    cache->frees_since_poll = cache->bytes_since_poll = 0;
    if (!advance_fence(cache)) return false;
    evict_old_blocks(cache);
    return cache->bytes < guards_of(context->device)->memory / 2;
}

void tensors_poll(struct context *context) {
    if (!is_time_to_poll(context)) return;
    if (!poll_fence(context)) tensors_drain(context);
    canary_jobs_collect(true); // Blocks are not evicted while a job uses them.
}

static uint64_t frees_to_drain(struct context *context) {
    HOLD(LOCK_GUARD);
    const struct cache *cache = cache_of(context);
    return cache && cache->bytes && !streams_any_capturing() ? cache->frees : 0;
}

// Ends the oldest block that was freed by `time`. `native` gets what is left for the driver to free.
static bool end_oldest(struct context *context, uint64_t time, CUdeviceptr *native) {
    HOLD(LOCK_GUARD);
    struct cache *cache = cache_of(context);
    struct block *block = cache ? TAILQ_FIRST(&cache->by_age) : NULL;
    if (!block || block->extras->cached_at > time) {
        quarantine_drain();
        return false;
    }
    *native = block_is_paged(block) ? 0 : block->extent.start;
    block_end_life(take(cache, block), true);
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
    struct cache **cache = &caches[(unsigned)context->device % MOST_DEVICES];
    if (!*cache || (*cache)->context != context) return;
    while (!TAILQ_EMPTY(&(*cache)->by_age)) take(*cache, TAILQ_FIRST(&(*cache)->by_age));
    *cache = NULL;
}
