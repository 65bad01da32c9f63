#include "guard/quarantine.h"

#include "common/options.h"
#include "guard/pages.h"
#include "guard/pools.h"
#include "state/allocations.h"

enum {
    SHORTEST_STAY = 64, // Frees, before a block's address can come back.
    LONGEST_SEARCH = 512,
    MOST_UNMAPPED = 2048,
    MOST_UNMAPPED_UNDER_LIMIT = 8,
};

static struct block_list waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct block_list unmapped = TAILQ_HEAD_INITIALIZER(unmapped);
static size_t waiting_count, unmapped_count;
static size_t waiting_bytes[MOST_DEVICES];

static size_t *bytes_on(const struct context *context) { return &waiting_bytes[device_index(context)]; }

static size_t capacity_on(const struct context *context) {
    const struct device_guards *guards = guards_of(context->device);
    return options.tensors ? guards->budget / 4 : guards->budget; // The tensor cache has the rest.
}

static void take_out(struct block *block) {
    TAILQ_REMOVE(&waiting, block, in_age_order);
    waiting_count--;
    *bytes_on(block->context) -= block->extras->pages.size;
}

static void forget(struct block *block) {
    TAILQ_REMOVE(&unmapped, block, in_age_order);
    unmapped_count--;
    allocations_forget(block->extent);
    pages_unreserve(block);
    block_leave(block);
}

static void unmap(struct block *block) {
    take_out(block);
    pages_unmap(block);
    block_set_canary(block, CANARY_NONE);
    block->life = BLOCK_UNMAPPED;
    TAILQ_INSERT_TAIL(&unmapped, block, in_age_order);
    unmapped_count++;
    // Under `ulimit -v` the program may need those addresses.
    bool is_limited = pages_address_limit() != SIZE_MAX;
    if (is_limited && block->extras->pages.size > guards_of(block->context->device)->page) forget(block);
    while (unmapped_count > (is_limited ? MOST_UNMAPPED_UNDER_LIMIT : MOST_UNMAPPED))
        forget(TAILQ_FIRST(&unmapped));
}

// Memory that another process has mapped must never serve a new block.
static bool is_reusable(const struct block *block) {
    return block->kind == MEMORY_DEVICE && !block->extras->secret && !block->extras->is_on_host &&
           !block->context->ended;
}

void quarantine_admit(struct block *block, bool stays_mapped) {
    const struct context *context = block->context;
    block->life = BLOCK_QUARANTINED;
    block_set_canary(block, block->extras->has_fingerprint ? CANARY_WRITTEN : CANARY_NONE);
    TAILQ_INSERT_TAIL(&waiting, block, in_age_order);
    waiting_count++;
    *bytes_on(context) += block->extras->pages.size;
    if (!block->users &&
        (!stays_mapped || !is_reusable(block) || block->extras->pages.size > capacity_on(context)))
        unmap(block);

    for (struct block *old = TAILQ_FIRST(&waiting), *next; old && *bytes_on(context) > capacity_on(context);
         old = next) {
        next = TAILQ_NEXT(old, in_age_order);
        if (!old->users && old->context->device == context->device) unmap(old);
    }
}

struct block *quarantine_take(const struct context *context, size_t bytes) {
    // Big blocks fill the quarantine long before there are enough of them.
    bool full = *bytes_on(context) + bytes > capacity_on(context);
    size_t too_young = full ? larger(smaller(waiting_count / 2, SHORTEST_STAY), 1) : SHORTEST_STAY;
    size_t candidates = waiting_count > too_young ? smaller(waiting_count - too_young, LONGEST_SEARCH) : 0;
    for (struct block *block = TAILQ_FIRST(&waiting); candidates-- > 0;
         block = TAILQ_NEXT(block, in_age_order)) {
        if (block->extras->pages.size != bytes || block->context != context || block->users ||
            !is_reusable(block))
            continue;
        take_out(block);
        return block;
    }
    return NULL;
}

void block_end_life(struct block *block, bool stays_mapped) {
    struct device_guards *guards = guards_of(block->context->device);
    guards->spent -= block->cost;
    guards->has_freed |= block->kind == MEMORY_DEVICE;
    if (block->pool) pool_count_padding(block->pool, -(ptrdiff_t)(block->extent.size - block->user.size));
    if (block->extras && block->extras->has_fingerprint) block_start_watching(block);
    if (block_is_paged(block))
        quarantine_admit(block, stays_mapped);
    else
        block_leave(block);
}

bool quarantine_drain(void) {
    size_t before = waiting_count;
    for (struct block *block = TAILQ_FIRST(&waiting), *next; block; block = next) {
        next = TAILQ_NEXT(block, in_age_order);
        if (!block->users) unmap(block);
    }
    return waiting_count != before;
}
