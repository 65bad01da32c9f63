// Stands between a kernel and the device's malloc and free, and keeps the table of their blocks.
#include "tool/ptx/device/blocks.h"

constexpr uint64_t HEAP_ALIGNMENT = 16;

// A pointer into the new block could equal the start of one that was freed. A size of 0 means no block.
HELPER void forget_freed_within(launch_t launch, uint64_t start, uint64_t size) {
    bool scans_table = size / HEAP_ALIGNMENT > HEAP_SLOTS;
    uint32_t count = scans_table ? HEAP_SLOTS : size / HEAP_ALIGNMENT + 1;
#pragma unroll 1
    for (uint32_t i = 0; i < count; i++) {
        volatile heap_block *old =
            scans_table ? (heap_block *)launch->heap + i : heap_entry(launch, start + i * HEAP_ALIGNMENT);
        if (old && old->start - start <= size) atomicCAS((unsigned long long *)&old->size, HEAP_FREED, 0);
    }
}

ENTRY void *cudaguard_malloc(launch_t launch, size_t size) {
    void *block = malloc(size);
    if (!block || !launch->heap) return block;
    auto start = (unsigned long long)block;
    forget_freed_within(launch, start, size);
#pragma unroll 1
    for (uint32_t probe = 0; probe < HEAP_PROBES; probe++) {
        heap_block *slot = heap_slot(launch, start, probe);
        unsigned long long held = atomicCAS((unsigned long long *)&slot->start, 0, start);
        if (held != 0 && held != start) continue;
        *(volatile uint64_t *)&slot->size = size;
        break;
    }
    __threadfence();
    return block;
}

ENTRY void cudaguard_free(launch_t launch, uint32_t site, void *block) {
    auto start = (uint64_t)block;
    if (!block) return;
    volatile heap_block *entry = heap_entry(launch, start);
    bool was_freed = entry && atomicExch((unsigned long long *)&entry->size, HEAP_FREED) == HEAP_FREED;
    const bounds *row = row_holding(launch, start);
    if (was_freed || (row && row->state == BOUNDS_LIVE) || !__isGlobal(block)) {
        uint32_t origin = was_freed ? ORIGIN_HEAP : ORIGIN_NONE;
        report(launch, {VIOLATION_BAD_FREE, 0, site, origin, start, was_freed ? start : 0}, 0);
        return;
    }
    __threadfence();
    free(block);
}
