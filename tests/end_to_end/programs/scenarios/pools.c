// Tensors in a pool that stays on, and a pool that describes itself through NVTX.
#include "../framework.h"
#include "scenario.h"

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>
#endif

SCENARIO(pooled_overrun) {
    pooled_free(pooled_new(BYTES + 8));
    struct pooled tensor = pooled_new(BYTES);
    FILL(tensor.data, 1, COUNT + faulty); // pooled launch
    cuCtxSynchronize();
    printf("%zu\n", pooled_count());
    pooled_free(tensor);
    printf("%zu\n", pooled_count());
}

SCENARIO(pooled_copy_into_the_next) {
    struct pooled first = pooled_new(512);
    pooled_new(512);
    cuMemcpyHtoD(first.data, host, 512 + faulty);
}

SCENARIO(pooled_used_after_free) {
    struct pooled tensor = pooled_new(BYTES);
    if (faulty) pooled_free(tensor);
    cuMemsetD8(tensor.data, 0, BYTES);
}

SCENARIO(pool_freed_after_its_tensors) {
    struct pooled tensor = pooled_new(BYTES);
    pooled_free(tensor);
    cuMemFree(tensor.data);
}

SCENARIO(pooled_reused_under_a_copy) {
    CUstream side;
    cuStreamCreate(&side, CU_STREAM_NON_BLOCKING);
    struct pooled tensor = pooled_new(BYTES);
    cuMemcpyAsync(block, tensor.data, BYTES, side);
    if (!faulty) cuStreamSynchronize(side);
    pooled_free(tensor);
    cuMemsetD8Async(pooled_new(BYTES / 2).data, 0, BYTES / 2, NULL);
    cuCtxSynchronize();
}

SCENARIO(framework_clears_past_its_pool) {
    struct pooled tensor = pooled_new(BYTES);
    cuMemcpyHtoD(tensor.data, (int[]){7}, sizeof(int));
    for (int step = 0; step < 20; step++) pooled_clear(tensor.data, faulty && step == 19 ? 8192 : BYTES);
    cuMemcpyDtoH(host, tensor.data, sizeof(int));
    printf("%d\n", host[0]);
}

SCENARIO(framework_clears_past_its_tensor) { pooled_clear(pooled_new(BYTES).data, BYTES + faulty); }

SCENARIO(framework_clears_under_a_copy) {
    CUstream side;
    cuStreamCreate(&side, CU_STREAM_NON_BLOCKING);
    struct pooled tensor = pooled_new(BYTES);
    for (int step = 0; step < 20; step++) pooled_clear(tensor.data, BYTES);
    cuCtxSynchronize();
    cuMemcpyAsync(block, tensor.data, BYTES, side);
    if (!faulty) cuStreamSynchronize(side);
    pooled_clear(tensor.data, BYTES);
    cuCtxSynchronize();
}

SCENARIO(pooled_in_graph) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    struct pooled outside = pooled_new(BYTES);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuLaunchKernel(kernel(FILL_KERNEL), 1, 1, 1, COUNT, 1, 1, 0, stream, (void *[]){&outside.data, &(int){7}},
                   NULL);
    if (cuStreamEndCapture(stream, &graph) || cuGraphInstantiate(&executable, graph, 0)) abort();
    if (faulty) pooled_free(outside);
    pooled_new(BYTES);
    cuGraphLaunch(executable, stream);
    cuCtxSynchronize();
}

SCENARIO(nvtx_regions) {
#ifdef NVTX_EXT_COMPATID_MEM
    nvtxMemVirtualRangeDesc_t whole = {BYTES, (void *)block};
    nvtxMemVirtualRangeDesc_t region = {8, (void *)(block + 16)};
    nvtxMemHeapHandle_t heap =
        nvtxMemHeapRegister(NULL, &(nvtxMemHeapDesc_t){.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                                       .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                                       .typeSpecificDescSize = sizeof whole,
                                                       .typeSpecificDesc = &whole});
    nvtxMemRegionsRegister(NULL, &(nvtxMemRegionsRegisterBatch_t){.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                                                  .heap = heap,
                                                                  .regionCount = 1,
                                                                  .regionDescElementSize = sizeof region,
                                                                  .regionDescElements = &region});
    region.size = 40;
    nvtxMemRegionsResize(NULL, &(nvtxMemRegionsResizeBatch_t){.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                                              .regionDescCount = 1,
                                                              .regionDescElementSize = sizeof region,
                                                              .regionDescElements = &region});
    nvtxMemRegionNameDesc_t name = {
        NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {region.ptr}, {"scores"}};
    nvtxMemRegionsName(NULL, &(nvtxMemRegionsNameBatch_t){.regionCount = 1,
                                                          .regionElementSize = sizeof name,
                                                          .regionElements = &name});
    cuMemsetD8(block + 16, 0, 40 + faulty);
    nvtxMemRegionsUnregister(NULL,
                             &(nvtxMemRegionsUnregisterBatch_t){.refType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                                                .refCount = 1,
                                                                .refElementSize = sizeof name.region,
                                                                .refElements = &name.region});
    cuMemsetD8(block + 16, 0, 80);
    nvtxMemHeapUnregister(NULL, heap);
#else
    puts("this toolkit has no memory annotations");
#endif
}
