// fault: A kernel runs past one region of a pool that describes itself with NVTX's memory annotations.
// expect: error[out-of-bounds]
// says: writes element 100 of 100
// says: an n that is too large
// says: "first", 400 B
#include "arrays.h"
#include <nvtx3/nvToolsExtMem.h>

__global__ void fill(int *values, int n, int value) {
    if (threadIdx.x < n) values[threadIdx.x] = value;
}

template <class Description> Description blank() { return {NVTX_EXT_COMPATID_MEM, sizeof(Description)}; }

struct Pool {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("pool");
    nvtxMemHeapHandle_t heap;

    Pool(int *start, size_t n) {
        nvtxMemVirtualRangeDesc_t range = {n * sizeof(int), start};
        auto whole = blank<nvtxMemHeapDesc_t>();
        whole.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
        whole.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
        whole.typeSpecificDescSize = sizeof range;
        whole.typeSpecificDesc = &range;
        heap = nvtxMemHeapRegister(domain, &whole);
    }

    ~Pool() { nvtxMemHeapUnregister(domain, heap); }

    void take(int *start, size_t n) {
        nvtxMemVirtualRangeDesc_t range = {n * sizeof(int), start};
        auto batch = blank<nvtxMemRegionsRegisterBatch_t>();
        batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
        batch.heap = heap;
        batch.regionCount = 1;
        batch.regionDescElementSize = sizeof range;
        batch.regionDescElements = &range;
        nvtxMemRegionsRegister(domain, &batch);
    }

    void resize(int *start, size_t n) {
        nvtxMemVirtualRangeDesc_t range = {n * sizeof(int), start};
        auto batch = blank<nvtxMemRegionsResizeBatch_t>();
        batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
        batch.regionDescCount = 1;
        batch.regionDescElementSize = sizeof range;
        batch.regionDescElements = &range;
        nvtxMemRegionsResize(domain, &batch);
    }

    void name(int *start, const char *text) {
        nvtxMemRegionNameDesc_t name = {NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {start}};
        name.name.ascii = text;
        auto batch = blank<nvtxMemRegionsNameBatch_t>();
        batch.regionCount = 1;
        batch.regionElementSize = sizeof name;
        batch.regionElements = &name;
        nvtxMemRegionsName(domain, &batch);
    }

    void give_back(int *start) {
        nvtxMemRegionRef_t region = {start};
        auto batch = blank<nvtxMemRegionsUnregisterBatch_t>();
        batch.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
        batch.refCount = 1;
        batch.refElementSize = sizeof region;
        batch.refElements = &region;
        nvtxMemRegionsUnregister(domain, &batch);
    }
};

int main() {
    const int n = 100, stride = 128;
    DeviceArray<int> memory(2 * stride);
    Pool pool(memory.data, 2 * stride);
    int *first = memory.data, *second = first + stride;
    pool.take(first, n);
    pool.take(second, n);
    pool.name(first, "first");
#ifdef FIXED
    pool.resize(first, n + 1);
#endif
    fill<<<1, stride>>>(first, n + 1, 1); // BUG
    bool ok = all_equal(first, n, 1);

    // The old sizes must no longer count once a region is given back, or the heap is reset.
    pool.give_back(second);
    pool.take(second, stride);
    fill<<<1, stride>>>(second, stride, 2);
    ok &= all_equal(second, stride, 2);
    nvtxMemHeapReset(pool.domain, pool.heap);
    pool.take(first, 2 * stride);
    fill<<<1, 2 * stride>>>(first, 2 * stride, 3);
    print_result(ok && all_equal(first, 2 * stride, 3));
}
