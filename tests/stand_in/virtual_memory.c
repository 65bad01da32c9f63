// The virtual memory calls, on which cudaguard builds its guard pages.
#include "stand_in.h"

#include <stdlib.h>
#include <sys/mman.h>

#define DEVICE_PAGE (2 * MIB)

// cudaguard unmaps memory before it releases it, so this needs no count of mappings.
struct physical {
    char *bytes;
    size_t size;
    CUdevice device;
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
    if (prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return CUDA_ERROR_NOT_SUPPORTED;
    CUdevice device = prop->location.id;
    char *bytes = device_take_bytes(device, (ptrdiff_t)size) ? map_pages(size, PROT_READ | PROT_WRITE) : NULL;
    struct physical *memory = bytes ? malloc(sizeof *memory) : NULL;
    if (!memory) return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = (struct physical){bytes, size, device};
    LOCKED();
    LIST_INSERT_HEAD(&all_physical, memory, link);
    *handle = (CUmemGenericAllocationHandle)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    struct physical *memory = (struct physical *)handle;
    LOCKED();
    LIST_REMOVE(memory, link);
    device_take_bytes(memory->device, -(ptrdiff_t)memory->size);
    munmap(memory->bytes, memory->size);
    free(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    long milliseconds = setting("STAND_IN_MAP_MS", 0);
    if (milliseconds) sleep_for((uint64_t)milliseconds * MILLISECOND);
    LOCKED();
    const struct physical *memory = (const struct physical *)handle;
    if (ptr % DEVICE_PAGE || size != memory->size || offset || flags || region_at(ptr))
        return CUDA_ERROR_INVALID_VALUE;
    return region_add((struct region){ptr, size, memory->bytes, REGION_MAPPED, .device = memory->device});
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    LOCKED();
    return region_bytes(ptr, size) ? region_remove(ptr, REGION_MAPPED) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    LOCKED();
    if (!desc || !count || !region_bytes(ptr, size)) return CUDA_ERROR_INVALID_VALUE;
    struct region *region = region_at(ptr);
    for (size_t i = 0; i < count; i++) {
        CUdevice device = desc[i].location.id;
        int possible = device == region->device;
        if (!possible) cuDeviceCanAccessPeer(&possible, device, region->device);
        if (!possible) return CUDA_ERROR_INVALID_DEVICE;
        region->readers &= ~(1U << device);
        region->writers &= ~(1U << device);
        if (desc[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) region->readers |= 1U << device;
        if (desc[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) region->writers |= 1U << device;
    }
    return CUDA_SUCCESS;
}
