// Looks up the bounds of a pointer, and judges an access that failed the quick test.
#include "tool/ptx/device/blocks.h"
#include "tool/ptx/device/suspect.h"

// Laid out as tracking.c expects.
struct found_bounds {
    uint64_t pointer, start, size;
    uint32_t origin;
};

// `flags` is ORIGIN_INTERIOR for a guess, and ORIGIN_HEAP for what malloc has just returned.
ENTRY found_bounds cudaguard_look_up(launch_t launch, uint64_t pointer, uint32_t flags) {
    const bounds *first = (const bounds *)launch->blocks;
    const bounds *row = row_before(launch, pointer);
    if (row) {
        uint64_t start = __ldg(&row->start), size = __ldg(&row->size);
        bool is_live = __ldg(&row->state) == BOUNDS_LIVE;
        uint32_t origin = ORIGIN_BLOCK | (uint32_t)(row - first) | (flags & ORIGIN_INTERIOR);
        uint32_t clearance = __ldg(&row->clearance);
        if (pointer != start) origin |= ORIGIN_INTERIOR;
        if (clearance > 0 && !(origin & ORIGIN_INTERIOR)) origin |= ORIGIN_SURE;
        if (__ldg(&row->shadow)) origin |= ORIGIN_SHADOWED;
        if (clearance >= CLEAR_BYTES) origin |= ORIGIN_CLEAR;
        if (pointer - start < size + is_live) return {pointer, start, is_live ? size : 0, origin};
    }
    if (pointer < NULL_PAGE_BYTES) return {pointer, 0, 0, ORIGIN_NONE | (flags & ORIGIN_HEAP)};
    volatile heap_block *block = heap_entry(launch, pointer);
    uint64_t size = block ? block->size : 0;
    if (size == 0) return {pointer, 0, UINT64_MAX, ORIGIN_NONE};
    return {pointer, pointer, size == HEAP_FREED ? 0 : size,
            ORIGIN_HEAP | (flags & ORIGIN_HEAP ? 0U + ORIGIN_SURE : ORIGIN_INTERIOR)};
}

HELPER void raise_to(uint32_t *word, uint32_t value) {
    if (__ldcg(word) < value) atomicMax(word, value);
}

ENTRY void cudaguard_touch(launch_t launch, uint32_t origin, uint32_t offset, uint32_t length,
                           uint32_t is_write) {
    uint32_t index = origin & ORIGIN_INDEX;
    footprint *print;
    if (is_given_root(origin) && launch->root_footprints)
        print = (footprint *)launch->root_footprints +
                blockIdx.x % FOOTPRINT_STRIPES * cudaguard_given_root_count + index;
    else if ((origin & ORIGIN_BLOCK) && launch->block_footprints)
        print = (footprint *)launch->block_footprints + index;
    else
        return;
    auto *extent = is_write ? &print->written : &print->read;
    raise_to(&extent->inverted_first, ~offset);
    raise_to(&extent->end, offset + length);
}

// The next three say what kind of violation `found` is, or VIOLATION_NONE if it may well be right. They
// return whether it would fault natively.

// Outside a shared, local or private variable.
HELPER bool judge_own(volatile violation &found, uint32_t access) {
    uint32_t shared_bytes;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(shared_bytes));
    bool is_shared =
        (access & ACCESS_SHARED) || (!(access & ACCESS_LOCAL) && __isShared((void *)found.start));
    return distance_of(found) >= (is_shared ? shared_bytes : FAR_BYTES);
}

HELPER bool judge_global(launch_t launch, volatile violation &found, uint32_t access) {
    const bounds *row = row_holding(launch, found.address);
    bool lands_in_other = row && row->state == BOUNDS_LIVE && row->start != found.start;
    if (found.start == 0) {
        found.kind = lands_in_other ? VIOLATION_NONE : VIOLATION_UNREACHABLE;
        return true;
    }
    const bounds *own = bounds_of(launch, found.origin);
    bool is_root = is_given_root(found.origin);
    bool is_interior = is_root ? own->value != own->start : found.origin & ORIGIN_INTERIOR;
    if (own ? own->state == BOUNDS_FREED : found.size == 0) found.kind = VIOLATION_FREED;
    if ((found.flags & VIOLATION_MADE) && lands_in_other &&
        (is_interior || (access & ACCESS_DISPLACED) || row->start + row->size == found.start)) {
        found.flags |= VIOLATION_AMBIGUOUS;
        if (!is_root) found.kind = VIOLATION_NONE;
    }
    // A pointer from memory that equals a heap block's start may be one past the end of the block before.
    if ((found.origin & ORIGIN_HEAP) && is_interior && found.address < found.start)
        found.kind = VIOLATION_NONE;
    // Natively, a large block's pages are unmapped when it is freed.
    return row ? row->state == BOUNDS_FREED && row->size >= FAR_BYTES : distance_of(found) >= FAR_BYTES;
}

HELPER bool judge(launch_t launch, volatile violation &found, uint32_t access) {
    bool is_window = access & (ACCESS_SHARED | ACCESS_LOCAL);
    bool is_own = !is_given_root(found.origin) && found.origin <= ORIGIN_INDEX;
    if (is_window) { // Such addresses wrap at 32 bits.
        found.start = (uint32_t)found.start + (1ULL << 32);
        found.address = found.start + (int32_t)(found.address - found.start);

    } else if (is_given_root(found.origin)) {
        found.start = given_root(launch, found.origin)->start;
        found.size = given_root(launch, found.origin)->size;
    }
    uint64_t offset = found.address - found.start;
    if (found.address & ((access & ACCESS_ALIGNMENT) - 1)) {
        found.kind = VIOLATION_MISALIGNED;
        return true;
    }
    if (found.size == UINT64_MAX || (is_window && !is_own) ||
        (offset < found.size && found.detail <= found.size - offset)) {
        found.kind = VIOLATION_NONE;
        return false;
    }
    return is_own ? judge_own(found, access) : judge_global(launch, found, access);
}

// Reads the address, so that the context ends with the error that it would have had natively.
HELPER void fault(const volatile violation &found, uint32_t access) {
    uint64_t address = found.address;
    if (found.kind == VIOLATION_MISALIGNED)
        address |= 1;
    else
        address &= ~1ULL;
    if (access & ACCESS_SHARED) address = (uint64_t)__cvta_shared_to_generic((uint32_t)address);
    if (access & ACCESS_LOCAL) address = (uint64_t)__cvta_local_to_generic((uint32_t)address);
    asm volatile("{ .reg .b16 value; ld.volatile.b16 value, [%0]; }" ::"l"(address));
}

// `suspects` is in local space. `taken` has a bit for each that is in use.
HELPER void judge_all(launch_t launch, size_t suspects, uint32_t taken) {
    taken &= (1 << SUSPECT_SLOTS) - 1;
    auto *slots = (volatile suspect *)__cvta_local_to_generic(suspects);
#pragma unroll 1
    for (; taken; taken &= taken - 1) {
        volatile suspect *next = &slots[__ffs(taken) - 1];
        uint32_t access = next->access;
        bool is_left_out = access & ACCESS_LEFT_OUT;
        volatile violation found;
        found.kind = VIOLATION_OUT_OF_BOUNDS;
        found.flags = is_left_out ? 0 : VIOLATION_MADE;
        found.site = access >> ACCESS_SITE_SHIFT;
        found.origin = next->origin & ~ORIGIN_PRIVATE_FLAGS;
        found.detail = access & ACCESS_HAS_LENGTH ? next->length : access & ACCESS_ALIGNMENT;
        if (access & (ACCESS_SHARED | ACCESS_LOCAL))
            found.address = next->window.address, found.start = next->window.start,
            found.size = next->window.size;
        else
            found.address = next->address, found.start = next->start, found.size = next->size;
        bool faults = judge(launch, found, access) && is_left_out;
        if (faults) found.flags |= VIOLATION_MADE;
        if (found.kind != VIOLATION_NONE) log_violation(launch, found, 1);
        if (faults) fault(found, access);
    }
}

ENTRY void cudaguard_judge(launch_t launch, size_t suspects, uint32_t taken) {
    judge_all(launch, suspects, taken);
}

// Never called: its body is pasted at the end of the kernel, whose registers it reads. A call anywhere in a
// kernel can make ptxas give up uniform registers, which slows every load.
ENTRY void cudaguard_judge_and_end() {
    launch_t launch;
    size_t suspects;
    uint32_t taken;
    asm("mov.b64 %0, %%cg_launch; mov.u64 %1, $cg_suspects; mov.b32 %2, %%cg_taken;"
        : "=l"(launch), "=l"(suspects), "=r"(taken));
    judge_all(launch, suspects, taken);
}
