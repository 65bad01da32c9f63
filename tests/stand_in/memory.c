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
    *pp = map_pages(bytesize, PROT_READ | PROT_WRITE);
    return region_add((CUdeviceptr)*pp, bytesize, *pp, REGION_PINNED);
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

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned Flags) {
    ENTER();
    *pdptr = (CUdeviceptr)p;
    return !Flags && device_bytes(*pdptr, 1) == p ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static unsigned memory_type(const struct region *region) {
    if (!region->size) return 0;
    return (CUdeviceptr)region->bytes == region->start ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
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
