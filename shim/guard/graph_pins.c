#include "guard/graph_pins.h"

#include "base/arena.h"
#include "base/lock.h"
#include "guard/tensors.h"
#include "state/allocations.h"
#include "state/handles.h"

// The blocks of one capture, or of several that overlapped.
struct graph_pin {
    size_t holders;
    struct block_list freed;
};

struct holder {
    uintptr_t handle;
    struct graph_pin *graph_pin;
    TAILQ_ENTRY(holder) link;
};

static struct graph_pin *open_pin;
static TAILQ_HEAD(, holder) holders = TAILQ_HEAD_INITIALIZER(holders);
static struct recycler holder_recycler = {.record_size = sizeof(struct holder)};

static bool is_pinned(const struct block *block) {
    return block->extras->graph_pin && block->extras->graph_pin->holders;
}

void graph_pins_note(struct block *block) {
    if (!is_pinned(block)) block->extras->graph_pin = open_pin;
}

bool graph_pins_keep(struct block *block) {
    graph_pins_note(block);
    if (!is_pinned(block)) return false;
    block->life = BLOCK_PINNED;
    TAILQ_INSERT_TAIL(&block->extras->graph_pin->freed, block, in_age_order);
    allocations_set_freed(block->user.start, NULL);
    return true;
}

static void unpin(struct graph_pin *graph_pin, const struct stack *at) {
    if (--graph_pin->holders) return;
    for (struct block *block; (block = TAILQ_FIRST(&graph_pin->freed));) {
        TAILQ_REMOVE(&graph_pin->freed, block, in_age_order);
        allocations_set_freed(block->user.start, at);
        tensors_cache(block);
    }
}

static void hold(uintptr_t handle, struct graph_pin *graph_pin) {
    struct holder *holder = recycler_take(&holder_recycler);
    graph_pin->holders++;
    if (!holder) return;
    *holder = (struct holder){handle, graph_pin};
    TAILQ_INSERT_HEAD(&holders, holder, link);
}

// Taking the lock also waits for any fence that is being set, which would ruin the capture.
void graph_pins_begin_capture(void) {
    HOLD(LOCK_GUARD);
    if (open_pin || !(open_pin = arena_take(sizeof *open_pin))) return;
    open_pin->holders = 1;
    TAILQ_INIT(&open_pin->freed);
}

void graph_pins_end_capture(CUgraph graph, const struct stack *at) {
    HOLD(LOCK_GUARD);
    if (!open_pin) return;
    if (graph) hold((uintptr_t)graph, open_pin);
    if (streams_any_capturing()) return;
    unpin(open_pin, at);
    open_pin = NULL;
}

void graph_pins_instantiate(CUgraphExec executable, CUgraph graph) {
    HOLD(LOCK_GUARD);
    struct holder *holder;
    TAILQ_FOREACH(holder, &holders, link) {
        if (holder->handle == (uintptr_t)graph) hold((uintptr_t)executable, holder->graph_pin);
    }
}

void graph_pins_destroy_graph(uintptr_t handle, const struct stack *at) {
    HOLD(LOCK_GUARD);
    for (struct holder *holder = TAILQ_FIRST(&holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        if (holder->handle != handle) continue;
        unpin(holder->graph_pin, at);
        TAILQ_REMOVE(&holders, holder, link);
        recycler_give(&holder_recycler, holder);
    }
}

void graph_pins_end_context(struct block *block) {
    if (block->life != BLOCK_PINNED) return;
    TAILQ_REMOVE(&block->extras->graph_pin->freed, block, in_age_order);
    block->life = BLOCK_LIVE;
}
