#include "stand_in.h"

#include <stdlib.h>
#include <sys/mman.h>

static LIST_HEAD(, region) regions;

void *map_pages(size_t size, int protection) {
    void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

CUresult region_add(CUdeviceptr start, size_t size, void *bytes, enum region_kind kind) {
    struct region *region = start && bytes ? malloc(sizeof *region) : NULL;
    if (!region) return CUDA_ERROR_OUT_OF_MEMORY;
    *region = (struct region){start, size, bytes, kind, current_context()};
    LIST_INSERT_HEAD(&regions, region, link);
    return CUDA_SUCCESS;
}

static void discard(struct region *region) {
    // A device block's addresses stay reserved, so that no host mapping takes their place.
    if (region->kind == REGION_DEVICE || region->kind == REGION_PINNED) munmap(region->bytes, region->size);
    if (region->kind == REGION_PINNED) munmap((void *)region->start, region->size);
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
        if (region->context == context && region->kind != REGION_MAPPED) discard(region);
    }
}

void *device_bytes(CUdeviceptr address, size_t size) {
    const struct region *region = region_at(address);
    if (!region || size > region->size - (address - region->start)) return NULL;
    return region->bytes + (address - region->start);
}
