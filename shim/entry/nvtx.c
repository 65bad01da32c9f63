// NVTX's memory annotations (nvtx3/nvToolsExtMem.h), with which a pool tells a tool of its pieces.
// NVTX asks the environment for the tool's library. We answer that one question ourselves, since a variable
// would reach children that run without us. Older toolkits lack the header, so its structs are repeated here.
#include "base/arena.h"
#include "hooks/hooks.h"
#include "real/objects.h"

#include <unistd.h>

enum { MEMORY_MODULE = 1, USAGE_SUBALLOCATOR = 1, VIRTUAL_ADDRESSES = 1, ASCII_NAME = 1 };
enum {
    HEAP_REGISTER,
    HEAP_UNREGISTER,
    HEAP_RESET,
    REGIONS_REGISTER,
    REGIONS_RESIZE,
    REGIONS_UNREGISTER,
    REGIONS_NAME,
    SLOTS
};

struct nvtx_module {
    uint16_t version, size, id, compatibility;
    size_t segment_count;
    struct {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
};

struct nvtx_range {
    size_t size;
    uintptr_t start;
};

struct nvtx_heap {
    uint32_t header, reserved, usage, type;
    size_t range_size;
    const struct nvtx_range *range;
};

struct nvtx_array {
    size_t count, step;
    const char *first;
};

struct nvtx_batch {
    uint32_t header, type;
    struct nvtx_array array;
};

struct nvtx_new_regions {
    uint32_t header, type;
    const struct range *heap;
    struct nvtx_array ranges;
    uintptr_t *handles;
};

struct nvtx_name {
    uint32_t reference_type, type;
    uintptr_t region;
    const char *text;
};

static const void *element(struct nvtx_array array, size_t index) { return array.first + index * array.step; }

// A heap's handle is its range, and a region's handle its address.
static struct range *register_heap(void *domain, const struct nvtx_heap *heap) {
    (void)domain;
    struct range *range = arena_take(sizeof *range);
    if (range && heap->usage == USAGE_SUBALLOCATOR && heap->type == VIRTUAL_ADDRESSES && heap->range)
        *range = (struct range){heap->range->start, heap->range->size};
    return range;
}

static void empty_heap(void *domain, const struct range *heap) {
    (void)domain;
    if (heap) hooks_give_back_pieces(*heap);
}

static void take_pieces(struct nvtx_array ranges, uintptr_t *handles, bool are_pieces,
                        const uintptr_t *return_slot) {
    for (size_t i = 0; i < ranges.count; i++) {
        const struct nvtx_range *range = element(ranges, i);
        if (handles) handles[i] = range->start;
        if (are_pieces)
            hooks_take_piece((struct range){range->start, range->size}, 0, stack_capture(return_slot));
    }
}

// The regions of any other heap only describe its layout.
static void register_regions(void *domain, const struct nvtx_new_regions *batch) {
    (void)domain;
    if (batch->type == VIRTUAL_ADDRESSES)
        take_pieces(batch->ranges, batch->handles, batch->heap && batch->heap->size, RETURN_SLOT());
}

static void resize_regions(void *domain, const struct nvtx_batch *batch) {
    (void)domain;
    for (size_t i = 0; batch->type == VIRTUAL_ADDRESSES && i < batch->array.count; i++) {
        const struct nvtx_range *range = element(batch->array, i);
        if (hooks_give_back_pieces(range_at(range->start)))
            hooks_take_piece((struct range){range->start, range->size}, 0, stack_capture(RETURN_SLOT()));
    }
}

static void unregister_regions(void *domain, const struct nvtx_batch *batch) {
    (void)domain;
    for (size_t i = 0; i < batch->array.count; i++)
        hooks_give_back_pieces(range_at(load_word(element(batch->array, i))));
}

static void name_regions(void *domain, const struct nvtx_batch *batch) {
    (void)domain;
    for (size_t i = 0; i < batch->array.count; i++) {
        const struct nvtx_name *name = element(batch->array, i);
        if (name->type == ASCII_NAME) hooks_name_block(name->region, name->text);
    }
}

EXPORTED int join_nvtx(const struct nvtx_module *module) __asm__("InitializeInjectionNvtxExtension");

// NVTX turns each slot that we leave alone into a call that does nothing.
int join_nvtx(const struct nvtx_module *module) {
    const intptr_t ours[SLOTS] = {(intptr_t)register_heap,  (intptr_t)empty_heap,
                                  (intptr_t)empty_heap,     (intptr_t)register_regions,
                                  (intptr_t)resize_regions, (intptr_t)unregister_regions,
                                  (intptr_t)name_regions};
    if (module->id == MEMORY_MODULE && module->segment_count && module->segments->slot_count >= SLOTS)
        memcpy(module->segments->slots, ours, sizeof ours);
    return 1;
}

// It may be called before anything is set up, by malloc() even, so it does not look for libc's.
EXPORTED char *wrap_getenv(const char *name) __asm__("getenv");

char *wrap_getenv(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; length && entry && *entry; entry++)
        if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    if (strcmp(name, "NVTX_INJECTION64_PATH") != 0) return NULL;
    const struct object *caller = object_at((uintptr_t)__builtin_return_address(0));
    return caller && !caller->from_nvidia && !caller->framework ? (char *)object_path_at((uintptr_t)join_nvtx)
                                                                : NULL;
}
