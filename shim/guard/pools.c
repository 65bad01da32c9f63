#include "guard/pools.h"

#include "base/lock.h"
#include "real/driver.h"

// A pool that is not here gets no padding.
static struct pool {
    CUmemoryPool handle;
    CUdevice device;
    bool may_pad;
    size_t padding, most_padding;
} pools[64];

static struct pool *find(CUmemoryPool handle) {
    FOR_EACH_ITEM (pool, pools) {
        if (handle && pool->handle == handle) return pool;
    }
    return NULL;
}

static void remember(struct pool new) {
    static size_t next;
    struct pool *pool = find(new.handle);
    for (size_t tries = 0; !pool && tries < COUNT_OF(pools); tries++, next++)
        if (!pools[next % COUNT_OF(pools)].padding) pool = &pools[next % COUNT_OF(pools)];
    if (pool) *pool = new;
}

// Before CUDA 12.2 the field has no name, and is reserved as zeros.
static size_t size_limit(const CUmemPoolProps *properties) {
    return load_word(&properties->win32SecurityAttributes + 1);
}

void pools_note_creation(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    const CUmemPoolProps *properties = call->request.memory.pool_properties;
    bool may_pad = properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                   properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !size_limit(properties);
    HOLD(LOCK_GUARD);
    remember((struct pool){*(CUmemoryPool *)call->request.memory.out, properties->location.id, may_pad});
}

CUmemoryPool pool_to_pad(const struct call *call, const struct context *context) {
    CUmemoryPool handle = call->request.memory.pool;
    CUmemoryPool usual = NULL;
    if (!handle) driver.cuDeviceGetMemPool(&handle, context->device);
    driver.cuDeviceGetDefaultMemPool(&usual, context->device);
    HOLD(LOCK_GUARD);
    if (handle && handle == usual && !find(handle)) remember((struct pool){handle, context->device, true});
    const struct pool *pool = find(handle);
    return pool && pool->may_pad && pool->device == context->device ? handle : NULL;
}

void pool_count_padding(CUmemoryPool handle, ptrdiff_t change) {
    struct pool *pool = find(handle);
    if (!pool) return;
    // A new pool can have the handle of one whose blocks are still being freed.
    pool->padding = change < 0 && (size_t)-change > pool->padding ? 0 : pool->padding + (size_t)change;
    pool->most_padding = larger(pool->most_padding, pool->padding);
}

void pools_hide_padding(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    bool now = request->flags == CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
    if (call->status != CUDA_SUCCESS || (!now && request->flags != CU_MEMPOOL_ATTR_USED_MEM_HIGH)) return;
    HOLD(LOCK_GUARD);
    const struct pool *pool = find(request->pool);
    cuuint64_t *used = request->out;
    if (pool) *used -= smaller(*used, now ? pool->padding : pool->most_padding);
}
