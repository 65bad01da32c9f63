// Device memory for our own use, in sizes that are powers of two. Freeing it would wait for the context, so
// it is kept, and each pool has a limit, which is lower on a small card. Thread-safe.
#pragma once

#include "common/range_map.h"
#include "state/contexts.h"

struct device_buffer {
    struct range range;
    bool zeroed;
    struct device_pool *pool;
    struct device_buffer *next_unused;
};

// Set the first two fields, and zero the rest.
struct device_pool {
    const struct context *context;
    size_t limit, allocated;
    size_t taken; // Buffers that are in use.
    struct device_buffer *allocations;
    struct device_buffer uncut, *unused[2][32]; // By `zeroed`, and size.
};

// What instrumented kernels need in one context. It is made when the first copy is loaded.
struct context_pools {
    struct device_pool workspaces, shadows;
    struct device_buffer *_Atomic heap; // The table of the device heap's blocks, or NULL.
    _Atomic bool heap_is_stale;
    // See race_shadow.h. Under LOCK_RACE_SHADOW.
    struct race_table {
        CUdeviceptr address;
        uint32_t last_launch, users;
        bool is_clearing, is_lost;
    } races;
};

// Makes a first stock of zeroed memory. It waits for the GPU.
void device_pool_stock(struct device_pool *pool);

// A zeroed buffer if there is one, or else NULL if it `must_be_zeroed`. NULL also if memory ran out.
struct device_buffer *device_buffer_take(struct device_pool *pool, size_t bytes, bool must_be_zeroed);
// Accepts NULL. No kernel may still be using it, and `zeroed` must be true to it.
void device_buffer_give(struct device_buffer *buffer);

// Frees all its memory, unless a buffer is in use, and allocates no more. True if there was any.
bool device_pool_close(struct device_pool *pool);
