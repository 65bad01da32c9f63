// Allocations, frees and questions about pointers.
#include "stand_in.h"

#include <sys/mman.h>

enum { SLOT_BYTES = 4096, SLOTS = 64 };

// As seen with driver 580, small blocks share a page, which is cleared only if none of them is left.
static CUresult cut_from_shared_page(CUdeviceptr *address, size_t size) {
    static char bytes[SLOTS][SLOT_BYTES];
    static CUdeviceptr start;
    static unsigned long long number;
    if (!start) start = (CUdeviceptr)map_pages(sizeof bytes, PROT_NONE);
    size_t unused = 0;
    size_t first = 0;
    for (size_t slot = SLOTS; slot-- > 0;) {
        if (region_at(start + slot * SLOT_BYTES)) continue;
        unused++;
        first = slot;
    }
    if (!unused) return CUDA_ERROR_OUT_OF_MEMORY;
    if (unused == SLOTS) memset(bytes, 0, sizeof bytes);
    number += unused == SLOTS;
    *address = start + first * SLOT_BYTES;
    return region_add((struct region){*address, size, bytes[first], REGION_DEVICE, .shared_page = number});
}

static CUresult allocate_on_device(CUdeviceptr *address, size_t size, CUmemoryPool pool) {
    ENTER();
    if (!address || !size) return CUDA_ERROR_INVALID_VALUE;
    if (size > device_capacity()) return CUDA_ERROR_OUT_OF_MEMORY;
    if (!pool && size <= SLOT_BYTES && setting("STAND_IN_STALE", 0))
        return cut_from_shared_page(address, size);
    *address = (CUdeviceptr)map_pages(size + HOST_PAGE, PROT_NONE);
    return region_add((struct region){
        *address, size, map_pages(size, PROT_READ | PROT_WRITE), pool ? REGION_POOL : REGION_DEVICE,
        .device = pool ? pool->device : current_context()->device, .pool = pool});
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize) {
    return allocate_on_device(dptr, bytesize, NULL);
}

// "The specified memory pool may be from a device different than that of the specified hStream."
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool, CUstream hStream) {
    return pool && stream_context(hStream) ? allocate_on_device(dptr, bytesize, pool)
                                           : CUDA_ERROR_INVALID_VALUE;
}

// "The allocation comes from the memory pool current to the stream's device."
CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    CUcontext context = stream_context(hStream);
    CUmemoryPool pool = NULL;
    if (context) cuDeviceGetMemPool(&pool, context->device);
    return cuMemAllocFromPoolAsync(dptr, bytesize, pool, hStream);
}

static CUresult allocate_shared(void **address, size_t size, enum region_kind kind) {
    ENTER();
    if (!address || !size) return CUDA_ERROR_INVALID_VALUE;
    // The device has a mapping of its own, as it pays no heed to the host's page protection.
    *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*address == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    void *for_device = mremap(*address, 0, size, MREMAP_MAYMOVE);
    if (for_device == MAP_FAILED) munmap(*address, size);
    return region_add((struct region){(CUdeviceptr)*address, size,
                                      for_device == MAP_FAILED ? NULL : for_device, kind,
                                      .device = current_context()->device});
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    (void)Flags;
    return allocate_shared(pp, bytesize, REGION_PINNED);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags) {
    (void)flags;
    return allocate_shared((void **)dptr, bytesize, REGION_MANAGED);
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags) {
    (void)Flags;
    ENTER();
    return region_add((struct region){(CUdeviceptr)p, bytesize, p, REGION_REGISTERED});
}

static struct region region_or_none(CUdeviceptr address) {
    LOCKED();
    const struct region *region = region_at(address);
    return region ? *region : (struct region){0};
}

// It waits for the context that the block is from, and for no other. For a pool's block it "will not perform
// any implicit synchronization".
static CUresult wait_and_free(CUdeviceptr start, enum region_kind kind) {
    struct region region = region_or_none(start);
    if (kind != REGION_POOL)
        RETURN_FAILURE(streams_finish_context(region.size ? region.context : current_context()));
    LOCKED();
    return start ? region_remove(start, kind) : CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr) {
    enum region_kind kind = region_or_none(dptr).kind;
    return wait_and_free(dptr, kind == REGION_MANAGED || kind == REGION_POOL ? kind : REGION_DEVICE);
}

CUresult cuMemFreeHost(void *p) { return wait_and_free((CUdeviceptr)p, REGION_PINNED); }

static CUresult free_in_stream(const void *arguments, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    return region_remove(load_word(arguments), region_or_none(load_word(arguments)).kind);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    static struct CUfunc_st code = {.run = free_in_stream};
    struct region region = region_or_none(dptr);
    if (region.start != dptr || (region.kind != REGION_POOL && region.kind != REGION_DEVICE))
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit_own(hStream, &code, &dptr, sizeof dptr);
}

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
    const struct region region = region_or_none(ptr);
    for (unsigned i = 0; i < numAttributes; i++) {
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)data[i] = memory_type(&region); break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)data[i] = region.start; break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)data[i] = region.size; break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)data[i] = region.device; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)data[i] = region.kind == REGION_MANAGED; break;
        case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *(unsigned *)data[i] = region.syncs_memory_operations; break;
        case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: *(CUmemoryPool *)data[i] = region.pool; break;
        case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
            *(unsigned long long *)data[i] = region.shared_page ? region.shared_page : region.start;
            break;
        default: return CUDA_ERROR_NOT_SUPPORTED;
        }
    }
    return CUDA_SUCCESS;
}

// "If there are some previously initiated synchronous memory operations that are pending when this attribute
// is set, the function does not return until those memory operations are complete."
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr) {
    struct region region = region_or_none(ptr);
    if (!region.size || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS) return CUDA_ERROR_INVALID_VALUE;
    if (region.kind == REGION_MAPPED) return CUDA_ERROR_NOT_SUPPORTED;
    RETURN_FAILURE(streams_finish_context(region.context));
    LOCKED();
    region_at(ptr)->syncs_memory_operations = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr) {
    struct region region = region_or_none(dptr);
    if (pbase) *pbase = region.start;
    if (psize) *psize = region.size;
    return region.size ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
