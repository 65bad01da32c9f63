#include "device/device_pool.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/device_job.h"
#include "real/driver.h"
#include "state/handles.h"

#define SMALLEST_BUFFER ((size_t)4096)
#define ALLOCATED_AT_ONCE (2 * MIB)
enum { SHARE_OF_CARD = 128 };

static unsigned size_class_of(size_t bytes) {
    unsigned size_class = 0;
    while (SMALLEST_BUFFER << size_class < bytes) size_class++;
    return size_class;
}

static bool count_allocation(struct device_pool *pool, size_t bytes) {
    size_t memory = SIZE_MAX;
    driver.cuDeviceTotalMem_v2(&memory, pool->context->device);
    HOLD(LOCK_JOBS);
    if (pool->allocated + bytes > smaller(pool->limit, memory / SHARE_OF_CARD)) return false;
    pool->allocated += bytes;
    return true;
}

static void note_allocation(struct device_pool *pool, uintptr_t address) {
    struct device_buffer *whole = arena_take(sizeof *whole);
    if (!whole) return;
    HOLD(LOCK_JOBS);
    *whole = (struct device_buffer){{address}, .next_unused = pool->allocations};
    pool->allocations = whole;
}

// A failure still counts against the limit, so that a full GPU is not asked for ever.
static struct device_buffer allocate(struct device_pool *pool, size_t bytes) {
    USE_CONTEXT(pool->context->handle);
    IGNORE_OTHER_CAPTURES();
    CUdeviceptr address = 0;
    bytes = larger(bytes, ALLOCATED_AT_ONCE);
    bool allocated = count_allocation(pool, bytes) && driver.cuMemAlloc_v2(&address, bytes) == CUDA_SUCCESS;
    if (allocated) note_allocation(pool, address);
    return (struct device_buffer){{address, allocated ? bytes : 0}, false, pool};
}

static struct device_buffer *cut(struct device_buffer *whole, size_t size) {
    struct device_buffer *buffer = whole->range.size >= size ? arena_take(sizeof *buffer) : NULL;
    if (!buffer) return NULL;
    whole->range.size -= size;
    *buffer = (struct device_buffer){{range_end(whole->range), size}, whole->zeroed, whole->pool};
    return buffer;
}

// Keeps the larger of what is left of `fresh` and what was uncut before.
static struct device_buffer *cut_and_keep_rest(struct device_buffer fresh, size_t size) {
    HOLD(LOCK_JOBS);
    struct device_buffer *buffer = size ? cut(&fresh, size) : NULL;
    if (fresh.range.size > fresh.pool->uncut.range.size) fresh.pool->uncut = fresh;
    return buffer;
}

void device_pool_stock(struct device_pool *pool) {
    struct device_buffer fresh = allocate(pool, ALLOCATED_AT_ONCE);
    USE_CONTEXT(pool->context->handle);
    IGNORE_OTHER_CAPTURES();
    fresh.zeroed = fresh.range.size &&
                   driver.cuMemsetD32Async(fresh.range.start, 0, fresh.range.size / sizeof(uint32_t),
                                           context_own_stream(pool->context)) == CUDA_SUCCESS &&
                   context_await_own_stream(pool->context, LONGEST_WAIT);
    if (fresh.zeroed) cut_and_keep_rest(fresh, 0);
}

static struct device_buffer *reuse(struct device_pool *pool, unsigned size_class, bool zeroed) {
    HOLD(LOCK_JOBS);
    struct device_buffer *buffer = pool->unused[zeroed][size_class];
    if (buffer) pool->unused[zeroed][size_class] = buffer->next_unused;
    return buffer || pool->uncut.zeroed != zeroed ? buffer : cut(&pool->uncut, SMALLEST_BUFFER << size_class);
}

static bool count_taken(struct device_pool *pool, size_t bytes, int change) {
    HOLD(LOCK_JOBS);
    if (change > 0 && bytes > pool->limit) return false;
    pool->taken += (size_t)change;
    return true;
}

static struct device_buffer *take(struct device_pool *pool, size_t bytes, bool must_be_zeroed) {
    unsigned size_class = size_class_of(bytes);
    struct device_buffer *buffer = reuse(pool, size_class, true);
    if (buffer || must_be_zeroed || (buffer = reuse(pool, size_class, false))) return buffer;
    return cut_and_keep_rest(allocate(pool, SMALLEST_BUFFER << size_class), SMALLEST_BUFFER << size_class);
}

struct device_buffer *device_buffer_take(struct device_pool *pool, size_t bytes, bool must_be_zeroed) {
    if (!count_taken(pool, bytes, +1)) return NULL;
    struct device_buffer *buffer = take(pool, bytes, must_be_zeroed);
    if (!buffer) count_taken(pool, bytes, -1);
    return buffer;
}

void device_buffer_give(struct device_buffer *buffer) {
    if (!buffer) return;
    HOLD(LOCK_JOBS);
    struct device_buffer **list = &buffer->pool->unused[buffer->zeroed][size_class_of(buffer->range.size)];
    buffer->next_unused = *list;
    *list = buffer;
    buffer->pool->taken--;
}

static struct device_buffer *take_allocations(struct device_pool *pool) {
    HOLD(LOCK_JOBS);
    struct device_buffer *allocations = pool->taken ? NULL : pool->allocations;
    if (allocations) *pool = (struct device_pool){pool->context};
    return allocations;
}

// A free would ruin any capture, and the lock keeps one from beginning.
bool device_pool_close(struct device_pool *pool) {
    HOLD(LOCK_STREAM_USE);
    if (streams_any_capturing()) return false;
    struct device_buffer *allocations = take_allocations(pool);
    USE_CONTEXT(pool->context->handle);
    for (const struct device_buffer *whole = allocations; whole; whole = whole->next_unused)
        driver.cuMemFree_v2(whole->range.start);
    return allocations != NULL;
}
