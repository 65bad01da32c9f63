// The latest accesses that each stream has made to allocations. The caller holds LOCK_ORDER.
#pragma once

#include "state/launch.h"

enum access_kind {
    ACCESS_COPY,
    ACCESS_SET,
    ACCESS_KERNEL,
    ACCESS_ALLOCATE,
    ACCESS_FREE,
    ACCESS_OPERATOR,
    ACCESS_OPERAND, // Of a library's call.
    ACCESS_BY_HOST, // The same, of MPI's. It is in no stream.
};

struct access {
    enum access_kind kind;
    bool writes;     // For a kernel: it may, as its pointer is not to const.
    bool is_partial; // It touches only some of `bytes`, and there is no telling which.
    bool in_pool;    // Its allocation is a tensor, whose bytes pass to another with no wait.
    struct stamp stamp;
    CUstream stream;
    uint64_t allocation;
    struct range block;
    struct range bytes;  // For a kernel: the whole block. Its footprint says more, once it has finished.
    size_t pitch, width; // If not 0, only the first `width` of every `pitch` bytes are touched.
    const struct stack *stack;
    const struct call_info *call; // NULL for an operator.
    struct operator_name by;
    struct launch *launch;
    struct block_footprint *footprint; // In `launch`. NULL for ANY_ALLOCATION.
};

// Stands for the blocks that a kernel will reach through pointers that it loads.
#define ANY_ALLOCATION UINT64_MAX

// What a copy or set does to its destination, or to its source. It names no allocation yet.
struct access access_of_transfer(struct transfer transfer, bool writes);

// What a kernel may do to the whole of the reference's block.
struct access access_through(struct launch *launch, struct reference *reference);

// The way back, for an access that has a footprint.
const struct reference *access_reference(const struct access *kernel);

// Earlier copies to exactly these bytes of a variable no longer count as writes.
void accesses_excuse_copies(struct range bytes);

// They are to one allocation, or to tensors that have had the same part of a pool.
bool accesses_may_share_memory(const struct access *a, const struct access *b);

void accesses_add(const struct access *access);

// False if every access so far is ordered before the latest operation of `queue`.
bool accesses_any_unordered(unsigned queue);

// Visits the accesses to the same allocation, or the same part of a pool, that nothing orders before `later`,
// each stream's newest first. `later` must be the latest of its stream.
void accesses_visit_unordered(const struct access *later,
                              void (*visit)(const struct access *earlier, const struct access *later));
