#include "guard/pieces.h"

#include "base/lock.h"

static struct range_map pieces;
static _Atomic size_t piece_count; // Most tensors have no canary, and their frees need no lock.

static void drop_overlapping(struct range range) {
    for (struct block *piece; (piece = range_map_find(&pieces, range));) {
        range_map_remove(&pieces, piece);
        block_leave(piece);
        piece_count--;
    }
}

void pieces_add(const struct allocation *piece, size_t padding) {
    struct range extent = {piece->range.start, piece->range.size + padding};
    HOLD(LOCK_GUARD);
    drop_overlapping(extent);
    struct block *block = padding ? block_new(false) : NULL;
    if (!block) return;
    *block = (struct block){extent,
                            piece->range,
                            .context = piece->context,
                            .serial = (uint32_t)piece->number,
                            .kind = MEMORY_DEVICE,
                            .life = BLOCK_LIVE,
                            .canary = CANARY_NONE,
                            .is_piece = true};
    block_set_canary(block, CANARY_DUE_ON_USE);
    block_start_watching(block);
    piece_count += range_map_insert(&pieces, block);
}

static void note_canary(struct allocation *tensor, const void *unused) {
    (void)unused;
    tensor->has_canary = true;
}

// The launch has its number already, and would otherwise count as over.
static void watch_from(const struct launch *launch, uintptr_t tensor) {
    HOLD(LOCK_GUARD);
    struct block *piece = piece_at(tensor);
    if (piece) piece->intact_at = reach_checkpoint(launch->context, NULL, launch->number - 1);
}

void pieces_guard_tensor(const struct launch *launch, struct reference *reference) {
    struct allocation tensor;
    if (!allocations_find(reference->block.start, &tensor) || !tensor.padding || tensor.freed_at) return;
    pieces_add(&tensor, tensor.padding);
    watch_from(launch, tensor.range.start);
    allocations_update(tensor.range.start, note_canary, NULL);
    reference->has_canary = true;
}

void pieces_drop(struct range range) {
    if (!piece_count) return;
    HOLD(LOCK_GUARD);
    drop_overlapping(range);
}

struct block *piece_at(uintptr_t address) {
    return range_map_find(&pieces, range_at(address));
}
