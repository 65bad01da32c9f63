// The pools of the stream-ordered allocator. Each device has one.
#include "stand_in.h"

static struct CUmemPoolHandle_st pools[MOST_DEVICES] = {{0}, {1}, {2}, {3}};

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev) {
    if (!is_device(dev)) return CUDA_ERROR_INVALID_DEVICE;
    *pool_out = &pools[dev];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev) { return cuDeviceGetDefaultMemPool(pool, dev); }

// The programming guide: a pool's accessibility "does not follow cudaDeviceEnablePeerAccess or
// cuCtxEnablePeerAccess", and a change "affects all allocations from the memory pool, not just future ones".
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count) {
    LOCKED();
    for (size_t i = 0; i < count; i++) {
        int possible = 0;
        cuDeviceCanAccessPeer(&possible, map[i].location.id, pool->device);
        if (!possible) return CUDA_ERROR_INVALID_DEVICE;
        pool->users &= ~(1U << map[i].location.id);
        if (map[i].flags) pool->users |= 1U << map[i].location.id;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool memPool, CUmemLocation *location) {
    LOCKED();
    bool is_open = location->id == memPool->device || (memPool->users >> location->id & 1);
    *flags = is_open ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}
