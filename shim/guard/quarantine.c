#include "guard/quarantine.h"

#include "common/options.h"
#include "guard/pages.h"
#include "report/summary.h"
#include "state/allocations.h"

enum {
    SHORTEST_STAY = 64, // Frees, before a block's address can come back.
    LONGEST_SEARCH = 512,
    MOST_RETIRED = 2048,
    // Unmapping a block and mapping its successor cost as much as a dozen small launches.
    FREE_UNMAPPINGS = 256,
    LAUNCHES_PER_UNMAPPING = 256,
};

static struct block_list waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct block_list retired = TAILQ_HEAD_INITIALIZER(retired);
static size_t waiting_count, retired_count;
static size_t waiting_bytes[MOST_DEVICES];

static size_t *bytes_on(const struct context *context) {
    return &waiting_bytes[(unsigned)context->device % MOST_DEVICES];
}

static size_t capacity_on(const struct context *context) {
    const struct device_guards *guards = guards_of(context->device);
    return options.tensors ? guards->budget / 4 : guards->budget; // The shelf has the rest.
}

static void take_out(struct block *block) {
    TAILQ_REMOVE(&waiting, block, in_age_order);
    waiting_count--;
    *bytes_on(block->context) -= block->extras->pages.size;
}

static void retire(struct block *block) {
    take_out(block);
    pages_unmap(block);
    block_set_canary(block, CANARY_NONE);
    block->life = BLOCK_RETIRED;
    TAILQ_INSERT_TAIL(&retired, block, in_age_order);
    if (++retired_count <= MOST_RETIRED) return;

    struct block *oldest = TAILQ_FIRST(&retired);
    TAILQ_REMOVE(&retired, oldest, in_age_order);
    retired_count--;
    allocations_forget(oldest->extent);
    pages_unreserve(oldest);
    block_leave(oldest);
}

// Memory that another process has mapped must never serve a new block.
static bool is_reusable(const struct block *block) {
    return block->kind == MEMORY_DEVICE && !block->extras->secret && !block->context->ended;
}

void quarantine_admit(struct block *block) {
    const struct context *context = block->context;
    block->life = BLOCK_QUARANTINED;
    block_set_canary(block, is_reusable(block) ? CANARY_DUE : CANARY_NONE);
    TAILQ_INSERT_TAIL(&waiting, block, in_age_order);
    waiting_count++;
    *bytes_on(context) += block->extras->pages.size;
    if (!block->users && (!is_reusable(block) || block->extras->pages.size > capacity_on(context)))
        retire(block);

    for (struct block *old = TAILQ_FIRST(&waiting), *next; old && *bytes_on(context) > capacity_on(context);
         old = next) {
        next = TAILQ_NEXT(old, in_age_order);
        if (!old->users && old->context->device == context->device) retire(old);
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

bool quarantine_retire_if_affordable(struct block *block) {
    static uint64_t unmappings;
    if (block->users ||
        unmappings >= FREE_UNMAPPINGS + summary_counted(TALLY_LAUNCHES) / LAUNCHES_PER_UNMAPPING)
        return false;
    unmappings++;
    retire(block);
    return true;
}

bool quarantine_drain(void) {
    size_t before = waiting_count;
    for (struct block *block = TAILQ_FIRST(&waiting), *next; block; block = next) {
        next = TAILQ_NEXT(block, in_age_order);
        if (!block->users) retire(block);
    }
    return waiting_count != before;
}
