// The blocks that cudaguard has put guards around, shared by the files of this folder.
// All of it is under LOCK_GUARD.
//
//   paged:   | gap | mapped pages ... canary | the program's bytes | canary | gap |
//   padded:  | the program's bytes | canary |      (from CUDA's own allocator)
#pragma once

#include "api/request.h"
#include "state/contexts.h"

#include <sys/queue.h>

#define CANARY_BYTES (4 * KIB)
#define POISON_BYTES (64 * KIB)

enum { MOST_DEVICES = 64 };

// A freed tensor is shelved, or kept for a graph. See tensors.h.
enum __attribute__((packed)) block_life {
    BLOCK_LIVE,
    BLOCK_SHELVED,
    BLOCK_KEPT,
    BLOCK_QUARANTINED,
    BLOCK_RETIRED,
    BLOCK_GONE
};

// The state of a live block's canaries, or of a quarantined block's poison.
enum __attribute__((packed)) canary_state {
    CANARY_DUE,
    CANARY_DUE_ON_USE,
    CANARY_QUEUED,
    CANARY_WRITTEN,
    CANARY_NONE
};

// What only a paged block or a tensor needs. A program can have a million of the others.
struct extras {
    struct range pages; // Empty for a padded block.
    CUmemGenericAllocationHandle memory;
    uint64_t peers;  // A bit for each other device that can reach it.
    uint64_t secret; // What another process must present to share it, or 0.
    unsigned imports;
    bool syncs_memory_operations;
    uint64_t shelved_at;
    struct graph_pin *graph_pin;
    TAILQ_ENTRY(block) in_size_order; // On a shelf.
};

struct block {
    struct range extent; // The gaps too, for a paged block.
    struct range user;
    struct context *context;
    struct extras *extras; // NULL if it needs none.
    CUmemoryPool pool;
    uintptr_t stream;    // The one that its canaries were written in; for pool memory, allocated in.
    uint32_t checked_at; // The launch count's low bits when its canary was last checked.
    uint32_t serial;
    unsigned users; // Device jobs that touch it. It stays as it is until they end.
    enum memory_kind kind;
    enum block_life life;
    enum canary_state canary;
    bool damaged : 1;                // Its canary has been reported as overwritten.
    bool has_slack : 1;              // Readable pages are mapped beside it, for vendor kernels.
    TAILQ_ENTRY(block) in_age_order; // In the one list that its life calls for, if it is not live.
    TAILQ_ENTRY(block) in_due_list;  // While its canary is due.
};

TAILQ_HEAD(block_list, block);

// What one device's guards cost, and what they need.
struct device_guards {
    bool known;
    bool can_page;
    bool can_rdma;
    size_t page;
    size_t memory, budget;
    size_t spent; // On blocks that are live, shelved or kept.
    uint64_t peers;
    CUmemGenericAllocationHandle slack;
};

struct device_guards *guards_of(CUdevice device);

struct block *block_new(bool with_extras);
bool block_enter(struct block *block);

// Takes it out of the map. Its record goes when no job uses it.
void block_leave(struct block *block);
void block_unuse(struct block *block);

// The block whose extent holds `address`, or NULL.
struct block *block_at(uintptr_t address);
void blocks_visit(void (*visit)(void *block, void *state), void *state);

// Needs no lock, and lets through every address that any block has held.
bool blocks_may_hold(uintptr_t address);

static inline bool block_is_paged(const struct block *block) {
    return block->extras && block->extras->pages.size != 0;
}

// The device memory that it takes beyond what the program asked for.
size_t block_cost(const struct block *block);

// The padding that a pool holds on our account, which its statistics must not show.
struct pool_padding {
    CUmemoryPool pool;
    size_t now, most;
};
struct pool_padding *pool_padding_change(CUmemoryPool pool, ptrdiff_t change);

void block_set_canary(struct block *block, enum canary_state canary);

// Those whose canary is due, newest first.
struct block_list *blocks_due(void);
