#include "guard/keepers.h"

#include "base/arena.h"
#include "base/lock.h"
#include "guard/tensors.h"
#include "state/allocations.h"
#include "state/handles.h"

// The blocks of one capture, or of several that overlapped.
struct keeper {
    size_t holders;
    struct block_list freed;
};

struct holder {
    uintptr_t handle;
    struct keeper *keeper;
    TAILQ_ENTRY(holder) link;
};

static struct keeper *open_keeper;
static TAILQ_HEAD(, holder) holders = TAILQ_HEAD_INITIALIZER(holders);
static struct recycler holder_recycler = {.record_size = sizeof(struct holder)};

static bool is_kept(const struct block *block) {
    return block->extras->keeper && block->extras->keeper->holders;
}

void keepers_note(struct block *block) {
    if (!is_kept(block)) block->extras->keeper = open_keeper;
}

bool keepers_keep(struct block *block) {
    keepers_note(block);
    if (!is_kept(block)) return false;
    block->life = BLOCK_KEPT;
    TAILQ_INSERT_TAIL(&block->extras->keeper->freed, block, in_age_order);
    allocations_set_freed(block->user.start, NULL);
    return true;
}

static void let_go(struct keeper *keeper, const struct stack *at) {
    if (--keeper->holders) return;
    for (struct block *block; (block = TAILQ_FIRST(&keeper->freed));) {
        TAILQ_REMOVE(&keeper->freed, block, in_age_order);
        allocations_set_freed(block->user.start, at);
        tensors_shelve(block);
    }
}

static void hold(uintptr_t handle, struct keeper *keeper) {
    struct holder *holder = recycler_take(&holder_recycler);
    keeper->holders++;
    if (!holder) return;
    *holder = (struct holder){handle, keeper};
    TAILQ_INSERT_HEAD(&holders, holder, link);
}

// Taking the lock also waits for any fence that is being set, which would ruin the capture.
void keepers_begin_capture(void) {
    HOLD(LOCK_GUARD);
    if (open_keeper || !(open_keeper = arena_take(sizeof *open_keeper))) return;
    open_keeper->holders = 1;
    TAILQ_INIT(&open_keeper->freed);
}

void keepers_end_capture(CUgraph graph, const struct stack *at) {
    HOLD(LOCK_GUARD);
    if (!open_keeper) return;
    if (graph) hold((uintptr_t)graph, open_keeper);
    if (streams_any_capturing()) return;
    let_go(open_keeper, at);
    open_keeper = NULL;
}

void keepers_instantiate(CUgraphExec executable, CUgraph graph) {
    HOLD(LOCK_GUARD);
    struct holder *holder;
    TAILQ_FOREACH(holder, &holders, link) {
        if (holder->handle == (uintptr_t)graph) hold((uintptr_t)executable, holder->keeper);
    }
}

void keepers_destroy_graph(uintptr_t handle, const struct stack *at) {
    HOLD(LOCK_GUARD);
    for (struct holder *holder = TAILQ_FIRST(&holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        if (holder->handle != handle) continue;
        let_go(holder->keeper, at);
        TAILQ_REMOVE(&holders, holder, link);
        recycler_give(&holder_recycler, holder);
    }
}

void keepers_revive(struct block *block) {
    if (block->life != BLOCK_KEPT) return;
    TAILQ_REMOVE(&block->extras->keeper->freed, block, in_age_order);
    block->life = BLOCK_LIVE;
}
