// Allocations, frees and questions about pointers.
#include "stand_in.h"

#include <sys/mman.h>

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize) {
    ENTER();
    if (!dptr || !bytesize) return CUDA_ERROR_INVALID_VALUE;
    if (bytesize > DEVICE_BYTES) return CUDA_ERROR_OUT_OF_MEMORY;
    *dptr = (CUdeviceptr)map_pages(bytesize + HOST_PAGE, PROT_NONE);
    return region_add(*dptr, bytesize, map_pages(bytesize, PROT_READ | PROT_WRITE), REGION_DEVICE);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    (void)Flags;
    ENTER();
    if (!pp || !bytesize) return CUDA_ERROR_INVALID_VALUE;
    // The device has a mapping of its own, as it pays no heed to the host's page protection.
    *pp = mmap(NULL, bytesize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*pp == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    void *for_device = mremap(*pp, 0, bytesize, MREMAP_MAYMOVE);
    if (for_device == MAP_FAILED) munmap(*pp, bytesize);
    return region_add((CUdeviceptr)*pp, bytesize, for_device == MAP_FAILED ? NULL : for_device,
                      REGION_PINNED);
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags) {
    (void)Flags;
    ENTER();
    return region_add((CUdeviceptr)p, bytesize, p, REGION_REGISTERED);
}

static CUresult wait_and_free(CUdeviceptr start, enum region_kind kind) {
    RETURN_FAILURE(streams_finish_all());
    LOCKED();
    return start ? region_remove(start, kind) : CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr) { return wait_and_free(dptr, REGION_DEVICE); }

CUresult cuMemFreeHost(void *p) { return wait_and_free((CUdeviceptr)p, REGION_PINNED); }

static bool is_host_memory(const struct region *region) {
    return region->kind == REGION_PINNED || region->kind == REGION_REGISTERED;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned Flags) {
    ENTER();
    *pdptr = (CUdeviceptr)p;
    const struct region *region = region_at(*pdptr);
    return !Flags && region && is_host_memory(region) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static unsigned memory_type(const struct region *region) {
    if (!region->size) return 0;
    return is_host_memory(region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

// An unknown pointer is no error: its attributes are all zero.
// NOLINTNEXTLINE(readability-non-const-parameter): the prototype is CUDA's.
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    LOCKED();
    const struct region *found = region_at(ptr);
    const struct region region = found ? *found : (struct region){0};
    for (unsigned i = 0; i < numAttributes; i++) {
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)data[i] = memory_type(&region); break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)data[i] = region.start; break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)data[i] = region.size; break;
        default: return CUDA_ERROR_NOT_SUPPORTED;
        }
    }
    return CUDA_SUCCESS;
}
