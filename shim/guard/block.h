// The blocks that cudaguard has put guards around, shared by the files of this folder.
// All of it is under LOCK_GUARD.
//
//   paged:   | gap | canary | the program's bytes | canary | gap |     (in pages that we mapped)
//   padded:  | the program's bytes | canary |                          (from CUDA's own allocator)
#pragma once

#include "guard/untouched.h"
#include "state/reach.h"

#include <sys/queue.h>

// How much padding a block asks for at most, before rounding.
#define PADDING_BYTES (4 * KIB)

enum __attribute__((packed)) block_life {
    BLOCK_LIVE,
    BLOCK_CACHED,      // A freed tensor, ready for the next of its size. See tensors.h.
    BLOCK_PINNED,      // A freed tensor that a graph still uses. See graph_pins.h.
    BLOCK_QUARANTINED, // Freed, and still mapped.
    BLOCK_UNMAPPED,    // Freed, with its addresses still reserved.
    BLOCK_GONE
};

// Of a live block's canaries. A quarantined block is CANARY_WRITTEN if it has a fingerprint.
enum __attribute__((packed)) canary_state {
    CANARY_DUE,
    CANARY_DUE_ON_USE, // Only a launch that is given the block may write them.
    CANARY_QUEUED,
    CANARY_WRITTEN,
    CANARY_NONE
};

// What only a paged block or a tensor needs. A program can have a million of the others.
struct extras {
    struct range pages; // Empty for a padded block.
    CUmemGenericAllocationHandle memory;
    // The block that CUDA's allocator would have given, or 0. See native_copy.h.
    CUdeviceptr native_copy;
    struct known_bytes known;
    uint64_t peers;     // A bit for each other device that can reach it,
    uint64_t borrowers; // and for those of them that it is lent to for good. See peers.h.
    uint64_t secret;    // What another process must present to share it, or 0.
    unsigned imports;
    bool syncs_memory_operations;
    uint64_t copied_before; // The launch that followed its last blocking copy or set, or 0.
    bool is_on_host;        // See reclaim.h.
    bool has_fingerprint;
    uint32_t fingerprint; // A hash of its bytes when it was freed.
    uint64_t cached_at;
    struct graph_pin *graph_pin;
    TAILQ_ENTRY(block) in_size_order; // In the tensor cache.
};

struct block {
    struct range extent; // The gaps too, for a paged block.
    struct range user;
    struct context *context;
    struct extras *extras; // NULL if it needs none.
    CUmemoryPool pool;
    uintptr_t stream; // The one that its canaries were queued in. Until then, the one it was allocated in.
    struct checkpoint intact_at; // The last check that found no damage, or else the allocation.
    uint32_t checked_at;         // The low bits of the launch that a check last followed.
    uint32_t serial;
    uint32_t cost;  // The device memory that it takes beyond what CUDA's own block would.
    unsigned users; // Device jobs that touch it. It stays as it is until they end.
    enum memory_kind kind;
    enum block_life life;
    enum canary_state canary;
    bool damaged : 1;                // Its canary has been reported as overwritten.
    bool is_zeroed : 1;              // Its canary is being cleared, as it is freed.
    bool has_slack : 1;              // Readable pages are mapped beside it, for vendor kernels.
    bool is_piece : 1;               // See pieces.h.
    bool used_by_peer : 1;           // A job of ours in another context has been given it.
    bool given_to_kernel : 1;        // Kept only for memory that the host can write too.
    TAILQ_ENTRY(block) in_age_order; // In the one list that its life calls for, if it is not live.
    TAILQ_ENTRY(block) in_due_list;  // While its canary is due.
};

TAILQ_HEAD(block_list, block);

// What one device's guards cost, and what they need.
struct device_guards {
    bool known;
    bool can_page;
    bool can_rdma;
    bool has_freed; // So CUDA's allocator may hand out stale bytes.
    size_t page;
    size_t memory, budget;
    size_t spent; // On blocks that are live, cached or pinned.
    size_t used_when_budgeted;
    uint64_t budgeted_at;
    CUmemGenericAllocationHandle slack;
};

struct device_guards *guards_of(CUdevice device);

// The same, with a budget that is a small share of what will be free once `size` more is allocated.
const struct device_guards *guards_before_allocating(const struct context *context, size_t size);

struct block *block_new(bool with_extras);
bool block_enter(struct block *block);

// Takes it out of the map. Its record goes when no job uses it.
void block_leave(struct block *block);
void block_unuse(struct block *block);

// The block whose extent holds `address`, or NULL.
struct block *block_at(uintptr_t address);
// The first block that starts at `address` or after it, or NULL.
struct block *block_from(uintptr_t address);
void blocks_visit(void (*visit)(void *block, void *state), void *state);

// These need no lock, and go by every block that there has been.
bool blocks_any(void);
bool blocks_may_hold(uintptr_t address);

static inline bool block_is_paged(const struct block *block) {
    return block->extras && block->extras->pages.size != 0;
}

// The program's bytes and the canaries.
static inline struct range block_memory(const struct block *block) {
    return block_is_paged(block) ? block->extras->pages : block->extent;
}

// No launch so far can be to blame for damage to it.
void block_start_watching(struct block *block);

void block_set_canary(struct block *block, enum canary_state canary);
bool blocks_any_canary_unwritten(void); // Needs no lock.

// Those of one device whose canary is due, newest first.
struct block_list *blocks_due(unsigned device);
// The devices that have any, among the context's own and its peers. Needs no lock.
uint64_t blocks_due_near(const struct context *context);
