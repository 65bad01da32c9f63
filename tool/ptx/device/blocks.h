// Finds the block that an address lies in.
#pragma once

#include "tool/ptx/device/report.h"

HELPER bool is_given_root(uint32_t origin) {
    return origin < ORIGIN_BLOCK && (origin & ORIGIN_INDEX) < cudaguard_given_root_count;
}

// The root or the row that an origin names, or NULL if the host gave no bounds for it.
HELPER const bounds *bounds_of(launch_t launch, uint32_t origin) {
    if (origin & ORIGIN_BLOCK) return (const bounds *)launch->blocks + (origin & ORIGIN_INDEX);
    return is_given_root(origin) ? given_root(launch, origin & ORIGIN_INDEX) : nullptr;
}

// The last row of the table that starts at or before `address`, or NULL.
HELPER const bounds *row_before(launch_t launch, uint64_t address) {
    const bounds *row = (const bounds *)launch->blocks;
    uint32_t count = launch->block_count;
    if (count == 0) return nullptr;
#pragma unroll 1
    while (count > 1) {
        uint32_t half = count / 2;
        if (__ldg(&row[half].start) <= address) row += half;
        count -= half;
    }
    return __ldg(&row->start) <= address ? row : nullptr;
}

HELPER const bounds *row_holding(launch_t launch, uint64_t address) {
    const bounds *row = row_before(launch, address);
    return row && address - __ldg(&row->start) < __ldg(&row->size) ? row : nullptr;
}

enum { HEAP_PROBES = 32 };

HELPER heap_block *heap_slot(launch_t launch, uint64_t start, uint32_t probe) {
    uint32_t hash = (uint32_t)((start >> 4) * 0x9e3779b97f4a7c15ULL >> 32);
    return (heap_block *)launch->heap + (hash + probe) % HEAP_SLOTS;
}

// The entry for the block that malloc gave at `start`, or NULL.
HELPER volatile heap_block *heap_entry(launch_t launch, uint64_t start) {
#pragma unroll 1
    for (uint32_t probe = 0; launch->heap && probe < HEAP_PROBES; probe++) {
        volatile heap_block *slot = heap_slot(launch, start, probe);
        uint64_t held = slot->start;
        if (held == start) return slot;
        if (held == 0) break;
    }
    return nullptr;
}
