// Reads and marks the shadows of global blocks, and reports the use of an unwritten word.
#include "tool/ptx/device/blocks.h"
#include "tool/ptx/device/taint.h"

struct marks {
    volatile uint8_t *first;
    uint32_t count;
};

HELPER const bounds *own_block(launch_t launch, uint64_t address, uint32_t origin) {
    const bounds *block = bounds_of(launch, origin);
    return block && block->state == BOUNDS_LIVE && address - block->start < block->size ? block : nullptr;
}

HELPER marks marks_of(const bounds *block, uint64_t address, uint32_t length) {
    if (!block || !block->shadow) return {};
    uint64_t offset = address - block->start;
    return {(volatile uint8_t *)block->shadow + offset / 4,
            uint32_t((min(offset + length, block->size) + 3) / 4 - offset / 4)};
}

ENTRY void cudaguard_mark(launch_t launch, uint64_t address, uint32_t length, uint32_t origin) {
    const bounds *block = own_block(launch, address, origin);
    if (!block && __isGlobal((void *)address)) block = row_holding(launch, address);
    marks words = marks_of(block, address, length);
#pragma unroll 1
    for (uint32_t i = 0; i < words.count; i++) words.first[i] = 1;
}

// Returns the states of the first words. If one is unwritten, stores its address at `first_unwritten`, in
// local space.
ENTRY uint32_t cudaguard_read_marks(launch_t launch, uint64_t address, uint32_t length, uint32_t origin,
                                    size_t first_unwritten) {
    marks words = marks_of(own_block(launch, address, origin), address, length);
    uint32_t states = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < words.count && i < MOST_STATES; i++)
        if (!words.first[i]) states |= TAINT_PRESENT << 2 * i;
    if (states) *(uint64_t *)__cvta_local_to_generic(first_unwritten) = address + (__ffs(states) - 1) / 2 * 4;
    return states;
}

// `addresses` is the thread's uint64_t[UNWRITTEN_SLOTS], in local space.
ENTRY void cudaguard_used_unwritten(launch_t launch, uint32_t taint, size_t addresses) {
    violation found = {VIOLATION_UNWRITTEN, 0, taint >> TAINT_SITE_SHIFT, ORIGIN_NONE,
                       (taint >> TAINT_WORD_SHIFT) % TAINT_WORDS * 4};
    if (!(taint & TAINT_FROM_SHARED)) {
        found.address = ((uint64_t *)__cvta_local_to_generic(addresses))[found.site % UNWRITTEN_SLOTS];
        const bounds *block = nullptr;
#pragma unroll 1
        for (uint32_t i = cudaguard_given_root_count; i-- > 0;) {
            const bounds *root = given_root(launch, i);
            if (root->shadow && found.address - root->start < root->size) block = root, found.origin = i;
        }
        if (!block && (block = row_holding(launch, found.address)))
            found.origin = ORIGIN_BLOCK | (block - (const bounds *)launch->blocks);
        if (block) found.start = block->start, found.size = block->size;
    }
    report(launch, found, 0);
}
