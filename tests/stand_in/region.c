#include "stand_in.h"

#include <stdlib.h>
#include <sys/mman.h>

static LIST_HEAD(, region) regions;

void *map_pages(size_t size, int protection) {
    void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static ptrdiff_t bytes_taken_by(const struct region *region) {
    return region->kind == REGION_DEVICE || region->kind == REGION_POOL ? (ptrdiff_t)region->size : 0;
}

CUresult region_add(struct region region) {
    region.context = current_context();
    if (!region.start || !region.bytes || !device_take_bytes(region.device, bytes_taken_by(&region)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct region *kept = malloc(sizeof *kept);
    if (!kept) abort();
    *kept = region;
    LIST_INSERT_HEAD(&regions, kept, link);
    return CUDA_SUCCESS;
}

static void discard(struct region *region) {
    device_take_bytes(region->device, -bytes_taken_by(region));
    // A device block's addresses stay reserved, so that no host mapping takes their place.
    if (region->kind != REGION_REGISTERED && region->kind != REGION_MAPPED && !region->shared_page)
        munmap(region->bytes, region->size);
    if (region->kind == REGION_PINNED || region->kind == REGION_MANAGED)
        munmap((void *)region->start, region->size);
    LIST_REMOVE(region, link);
    free(region);
}

CUresult region_remove(CUdeviceptr start, enum region_kind kind) {
    struct region *region = region_at(start);
    if (!region || region->start != start || region->kind != kind) return CUDA_ERROR_INVALID_VALUE;
    discard(region);
    return CUDA_SUCCESS;
}

struct region *region_at(CUdeviceptr address) {
    struct region *region = LIST_FIRST(&regions);
    while (region && address - region->start >= region->size) region = LIST_NEXT(region, link);
    return region;
}

void regions_end_context(CUcontext context) {
    for (struct region *region = LIST_FIRST(&regions), *next; region; region = next) {
        next = LIST_NEXT(region, link);
        if (region->context == context && region->kind != REGION_MAPPED && region->kind != REGION_POOL)
            discard(region);
    }
}

void *region_bytes(CUdeviceptr address, size_t size) {
    const struct region *region = region_at(address);
    if (!region || size > region->size - (address - region->start)) return NULL;
    return region->bytes + (address - region->start);
}

// Pinned memory "is always directly accessible from all contexts on all devices that support unified
// addressing", and managed memory "is accessible on the CPU and on all GPUs in the system". For a pool, see
// cuMemPoolSetAccess(). With driver 580 a device's contexts share its memory. Virtual memory has only the
// access that cuMemSetAccess() gave it.
bool region_is_open_to(const struct region *region, CUcontext context, bool writing) {
    unsigned device = 1U << context->device;
    switch (region->kind) {
    case REGION_DEVICE:
        return region->device == context->device || (context->peers & context_bit(region->context));
    case REGION_POOL: return region->device == context->device || (region->pool->users & device);
    case REGION_MAPPED: return (writing ? region->writers : region->readers) & device;
    default: return true;
    }
}

void *device_bytes(CUdeviceptr address, size_t size) {
    const struct region *region = region_at(address);
    return region && region_is_open_to(region, running_context(), false) ? region_bytes(address, size) : NULL;
}
