// The CUDA contexts that the program uses. Each is recorded when it is first used, because
// cudart makes its own through private tables that we do not see.
#pragma once

#include "api/cuda_types.h"
#include "common/common.h"

struct context_resources;

enum { MOST_DEVICES = 64 };

// A record lives for ever. A primary context that is reset and used again gets a new one.
struct context {
    CUcontext handle;
    unsigned long long id;
    CUdevice device;
    CUgreenCtx green;       // NULL unless it is a green context,
    struct context *parent; // whose memory is all this one's.
    _Atomic bool ended;
    _Atomic int fatal_status; // The error that a kernel's fault left behind, or 0.
    struct context_resources *_Atomic resources;
    struct context_pools *_Atomic pools;
    int64_t clock_offset; // From the GPU's clock to the host's, as of `clock_set_at`. Under LOCK_TIMING.
    uint64_t clock_set_at;
    // For each device, the context there whose memory this one's kernels may use. See devices.h.
    const struct context *_Atomic peers[MOST_DEVICES];
    _Atomic uint64_t peer_devices; // A bit for each that has one.
    struct context *next;
};

// NULL if there is none.
struct context *context_current(void);
struct context *context_of_stream(CUstream stream);
struct context *context_of_handle(CUcontext handle);

// The record of a context that has not ended, or NULL.
struct context *context_known(CUcontext handle);
struct context *context_primary(CUdevice device);
struct context *context_of_green(CUgreenCtx green);

// The context that keeps what is allocated in this one. Accepts NULL.
static inline struct context *context_memory_owner(const struct context *context) {
    return context && context->parent ? context->parent : (struct context *)context;
}

// For tables and sets of devices. The bit is 0 for NULL.
static inline unsigned device_index(const struct context *context) {
    return (unsigned)context->device % MOST_DEVICES;
}
static inline uint64_t device_bit(const struct context *context) {
    return context ? (uint64_t)1 << device_index(context) : 0;
}

// The newest record, which leads to all the others through `next`.
struct context *contexts_newest(void);
#define FOR_EACH_CONTEXT(each) for (struct context *each = contexts_newest(); each; (each) = (each)->next)
