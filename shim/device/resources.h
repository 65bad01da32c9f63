// What cudaguard keeps in each context: its own kernels, a stream, and host memory that those kernels
// write their results to. Thread-safe.
#pragma once

#include "state/contexts.h"

enum own_kernel { OWN_MARKER, OWN_PATTERNS, OWN_SCAN, OWN_CROWD, OWN_FILL_SHARED, OWN_EXCHANGE, OWN_KERNELS };

// Loads them, once. That may wait for the whole context, so it is done before the program's first
// launch. False if it cannot be done.
bool context_load_resources(struct context *context);

// Both are NULL in a context without resources.
CUstream context_own_stream(const struct context *context);
CUfunction context_own_kernel(const struct context *context, enum own_kernel which);

// The error that a fault has left in the context, or 0. Does not wait.
int context_fault_status(const struct context *context);

// Host memory that the context's kernels can reach. It stays readable after the context has ended.
struct result_buffer {
    void *host;
    CUdeviceptr device;
    size_t size;
    struct context_resources *owner;
    struct result_buffer *next_unused;
};

// At least `bytes`, holding whatever its last user left. NULL if memory ran out. Once the first MiB is in
// use, more must be pinned, and the driver may hold that call until running kernels end.
struct result_buffer *result_buffer_take(const struct context *context, size_t bytes);
// Accepts NULL. No kernel may still be using it.
void result_buffer_give(struct result_buffer *buffer);

// True if this host address lies in the memory that the buffers are cut from.
bool result_buffers_hold(uintptr_t address);
