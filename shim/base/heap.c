#include "base/heap.h"

#include "base/host_memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

// A block is preceded by two words: the size of the chunk before it, and its own with three flags.
struct header {
    size_t previous_size;
    size_t size_and_flags;
};

enum { PREVIOUS_IN_USE = 1, MAPPED = 2, ALL_FLAGS = 7, ALIGNMENT = 16, SMALLEST_CHUNK = 32 };

// A program whose data keeps looking like headers must not pay for a walk on every copy.
enum { LONGEST_WALK = 1 << 20, MOST_FRUITLESS_WALKS = 16 };

static size_t chunk_size(size_t size_and_flags) { return size_and_flags & ~(size_t)ALL_FLAGS; }

static bool is_own_mapping(uintptr_t address, struct header header) {
    return address % HOST_PAGE == sizeof header && header.previous_size == 0 &&
           header.size_and_flags % HOST_PAGE == MAPPED && header.size_and_flags > HOST_PAGE;
}

size_t heap_apparent_size(uintptr_t address) {
    struct header header;
    if (address % ALIGNMENT != 0 || host_on_stack(address) ||
        !host_read(&header, address - sizeof header, sizeof header))
        return 0;
    size_t size = chunk_size(header.size_and_flags);
    if (is_own_mapping(address, header)) return size - sizeof header;
    if (size < SMALLEST_CHUNK || size % ALIGNMENT != 0 || (header.size_and_flags & MAPPED)) return 0;
    return size - sizeof header.previous_size;
}

static bool find_heap(const struct host_mapping *mapping, void *heap) {
    if (strcmp(mapping->name, "[heap]") != 0) return true;
    *(struct range *)heap = mapping->range;
    return false;
}

__attribute__((no_sanitize("address"))) static bool walk_reaches(uintptr_t target) {
    struct range heap = {0};
    if (target >= (uintptr_t)sbrk(0)) return false;
    host_visit_mappings(find_heap, &heap);
    if (!range_holds(heap, target)) return false;

    // Everything below a live block stays mapped, whatever other threads free meanwhile.
    uintptr_t chunk = heap.start;
    for (size_t step = 0; step < LONGEST_WALK && chunk < target; step++) {
        size_t size = chunk_size(((const volatile struct header *)chunk)->size_and_flags);
        if (size < SMALLEST_CHUNK || size % ALIGNMENT != 0) return false;
        chunk = saturating_add(chunk, size);
    }
    return chunk == target;
}

bool heap_confirm_block(uintptr_t address) {
    static atomic_uint fruitless_walks;
    struct header header;
    if (!heap_apparent_size(address) || !host_read(&header, address - sizeof header, sizeof header))
        return false;
    if (is_own_mapping(address, header)) return true;
    if (fruitless_walks >= MOST_FRUITLESS_WALKS) return false;
    if (walk_reaches(address - sizeof header)) return true;
    fruitless_walks++;
    return false;
}

// glibc marks each block in a thread's cache of free blocks by its second word. 0 if this version does not.
static uintptr_t mark_of_cached_blocks(void) {
    static PER_THREAD uintptr_t mark;
    volatile uintptr_t block = mark ? 0 : (uintptr_t)malloc(2 * sizeof mark);
    if (!block) return mark;
    ((volatile uintptr_t *)block)[1] = 0;
    free((void *)block);
    host_read(&mark, block + sizeof mark, sizeof mark); // NOLINT(clang-analyzer-unix.Malloc)
    return mark;
}

bool heap_looks_freed(uintptr_t address) {
    struct {
        struct header header;
        uintptr_t words[2];
    } block;
    struct header next;
    if (!host_read(&block, address - sizeof next, sizeof block)) return true;
    if (block.header.size_and_flags & MAPPED) return false;
    if (block.words[1] && block.words[1] == mark_of_cached_blocks()) return true;
    // It may have become part of the free space at the heap's end.
    uintptr_t end = address - sizeof next + chunk_size(block.header.size_and_flags);
    return end >= (uintptr_t)sbrk(0) || !host_read(&next, end, sizeof next) ||
           !(next.size_and_flags & PREVIOUS_IN_USE);
}
