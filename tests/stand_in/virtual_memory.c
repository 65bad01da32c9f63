// The virtual memory calls, on which cudaguard builds its guard pages. All that is mapped is writable.
#include "stand_in.h"

#include <stdlib.h>
#include <sys/mman.h>

#define DEVICE_PAGE (2 * MIB)

// cudaguard unmaps memory before it releases it, so this needs no count of mappings.
struct physical {
    char *bytes;
    size_t size;
    LIST_ENTRY(physical) link;
};

// So that LeakSanitizer can reach them, wherever their handles are kept.
static LIST_HEAD(, physical) all_physical;

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option) {
    (void)prop, (void)option;
    *granularity = DEVICE_PAGE;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    if (size % DEVICE_PAGE || alignment || addr || flags) return CUDA_ERROR_INVALID_VALUE;
    *ptr = round_up((uintptr_t)map_pages(size + DEVICE_PAGE, PROT_NONE), DEVICE_PAGE);
    return *ptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
    return munmap((void *)ptr, size) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop,
                     unsigned long long flags) {
    if (size % DEVICE_PAGE || !prop || flags) return CUDA_ERROR_INVALID_VALUE;
    char *bytes = size <= DEVICE_BYTES ? map_pages(size, PROT_READ | PROT_WRITE) : NULL;
    struct physical *memory = bytes ? malloc(sizeof *memory) : NULL;
    if (!memory) return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = (struct physical){bytes, size};
    LOCKED();
    LIST_INSERT_HEAD(&all_physical, memory, link);
    *handle = (CUmemGenericAllocationHandle)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    struct physical *memory = (struct physical *)handle;
    LOCKED();
    LIST_REMOVE(memory, link);
    munmap(memory->bytes, memory->size);
    free(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    LOCKED();
    const struct physical *memory = (const struct physical *)handle;
    if (ptr % DEVICE_PAGE || size != memory->size || offset || flags || region_at(ptr))
        return CUDA_ERROR_INVALID_VALUE;
    return region_add(ptr, size, memory->bytes, REGION_MAPPED);
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    LOCKED();
    return device_bytes(ptr, size) ? region_remove(ptr, REGION_MAPPED) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    LOCKED();
    return desc && count && device_bytes(ptr, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
