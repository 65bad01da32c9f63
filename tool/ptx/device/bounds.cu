// Looks up the bounds of a pointer, and judges an access that failed the quick test.
#include "tool/ptx/device/access_kind.h"
#include "tool/ptx/device/blocks.h"

// Memory is mapped in pages of this size. An access this far from any block would fault natively.
constexpr uint64_t DEVICE_PAGE = 2 << 20;
constexpr uint64_t NULL_PAGE = 64 << 10, FAR_IN_LOCAL_MEMORY = 64 << 10;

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
        if (pointer != start) origin |= ORIGIN_INTERIOR;
        if (pointer - start < size + is_live) return {pointer, start, is_live ? size : 0, origin};
    }
    if (pointer < NULL_PAGE) return {pointer, 0, 0, ORIGIN_NONE | (flags & ORIGIN_HEAP)};
    volatile heap_block *block = heap_entry(launch, pointer);
    uint64_t size = block ? block->size : 0;
    if (size == 0) return {pointer, 0, UINT64_MAX, ORIGIN_NONE};
    return {pointer, pointer, size == HEAP_FREED ? 0 : size,
            ORIGIN_HEAP | (flags & ORIGIN_HEAP ? 0U : ORIGIN_INTERIOR)};
}

HELPER void raise_to(uint32_t *word, uint32_t value) {
    if (__ldcg(word) < value) atomicMax(word, value);
}

HELPER void touch(launch_t launch, uint32_t origin, uint32_t offset, uint32_t length, bool is_write) {
    footprint *print;
    if (origin < cudaguard_given_root_count && launch->root_footprints)
        print = (footprint *)launch->root_footprints +
                blockIdx.x % FOOTPRINT_STRIPES * cudaguard_given_root_count + origin;
    else if ((origin & ORIGIN_BLOCK) && launch->block_footprints)
        print = (footprint *)launch->block_footprints + (origin & ORIGIN_INDEX);
    else
        return;
    auto *extent = is_write ? &print->written : &print->read;
    raise_to(&extent->inverted_first, ~offset);
    raise_to(&extent->end, offset + length);
}

ENTRY void cudaguard_touch(launch_t launch, uint32_t origin, uint32_t offset, uint32_t length,
                           uint32_t is_write) {
    touch(launch, origin, offset, length, is_write);
}

// For an access outside a shared, local or private variable. It is made if it is so far out that it may
// fault.
HELPER void judge_own(violation &found, uint32_t access) {
    uint32_t shared_bytes;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(shared_bytes));
    bool is_generic = !(access & (ACCESS_SHARED | ACCESS_LOCAL));
    bool is_shared = (access & ACCESS_SHARED) || (is_generic && __isShared((void *)found.start));
    if (distance_of(found) >= (is_shared ? shared_bytes : FAR_IN_LOCAL_MEMORY)) found.flags |= VIOLATION_MADE;
}

// For an access outside a block. Sets the kind to VIOLATION_NONE if it may well be right.
HELPER void judge_global(launch_t launch, violation &found, uint32_t access) {
    const bounds *root =
        found.origin < cudaguard_given_root_count ? given_root(launch, found.origin) : nullptr;
    const bounds *own =
        found.origin & ORIGIN_BLOCK ? (const bounds *)launch->blocks + (found.origin & ORIGIN_INDEX) : root;
    const bounds *row = row_holding(launch, found.address);
    bool lands_in_other = row && row->state == BOUNDS_LIVE && row->start != found.start;
    if (found.start == 0) {
        found.kind = lands_in_other ? VIOLATION_NONE : VIOLATION_UNREACHABLE;
        found.flags |= VIOLATION_MADE;
        return;
    }
    if (own ? own->state == BOUNDS_FREED : found.size == 0) found.kind = VIOLATION_FREED;
    bool is_interior = root ? root->value != root->start : found.origin & ORIGIN_INTERIOR;
    if (lands_in_other &&
        (is_interior || (access & ACCESS_DISPLACED) || row->start + row->size == found.start)) {
        found.flags |= VIOLATION_MADE | VIOLATION_AMBIGUOUS;
        if (!root) found.kind = VIOLATION_NONE;
    }
    // A pointer from memory that equals a heap block's start may be one past the end of the block before.
    if ((found.origin & ORIGIN_HEAP) && is_interior && found.address < found.start)
        found.kind = VIOLATION_NONE;
    // Natively, a large block's pages are unmapped when it is freed.
    bool would_fault =
        row ? row->state == BOUNDS_FREED && row->size >= DEVICE_PAGE : distance_of(found) >= DEVICE_PAGE;
    if (would_fault) found.flags |= VIOLATION_MADE;
}

// Returns the thread's new `reported`, with LEAVE_OUT set or clear.
ENTRY uint32_t cudaguard_check(launch_t launch, uint64_t address, uint64_t start, uint64_t size,
                               uint32_t origin, uint32_t length, uint32_t access, uint32_t reported) {
    reported &= ~LEAVE_OUT;
    if (length == 0) return reported;
    bool is_window = access & (ACCESS_SHARED | ACCESS_LOCAL);
    bool is_own = origin >= cudaguard_given_root_count && origin <= ORIGIN_INDEX;
    if (is_window) address = start + (int32_t)(address - start);
    if (is_window && (int64_t)address < 0) address += 1ULL << 32, start += 1ULL << 32;
    uint64_t offset = address - start;
    bool is_inside =
        size == UINT64_MAX || (is_window && !is_own) || (offset < size && length <= size - offset);
    bool is_aligned = (address & ((access & ACCESS_ALIGNMENT) - 1)) == 0;
    if (is_inside && (access & ACCESS_HAS_FOOTPRINT) && !is_window)
        touch(launch, origin, offset, length, !(access & ACCESS_READS));
    if (is_inside && is_aligned) return reported;

    violation found = {
        VIOLATION_OUT_OF_BOUNDS, 0, access >> ACCESS_SITE_SHIFT, origin, address, start, size, length};
    if (!is_inside && is_own) judge_own(found, access);
    if (!is_inside && !is_own) judge_global(launch, found, access);
    if (!is_aligned && (is_inside || found.kind == VIOLATION_NONE)) found.kind = VIOLATION_MISALIGNED;
    if (found.kind == VIOLATION_NONE) return reported;
    // A read that begins inside does no harm, and the program may need that part of it.
    if (!is_aligned || (access & ACCESS_MUST_BE_MADE) || ((access & ACCESS_READS) && offset < size))
        found.flags |= VIOLATION_MADE;
    return report(launch, found, reported) | (found.flags & VIOLATION_MADE ? 0 : LEAVE_OUT);
}
