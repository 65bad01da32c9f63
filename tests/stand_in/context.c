#include "stand_in.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUctx_st primary;
static _Thread_local CUcontext pushed[8]; // The first is the bottom of the stack.
static _Thread_local size_t top;

// A forked child's calls must fail, and not wait for a thread that it lacks.
static void forget_lock(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

__attribute__((constructor)) static void prepare_for_fork(void) { pthread_atfork(NULL, NULL, forget_lock); }

int lock_driver(void) { return pthread_mutex_lock(&lock); }

void unlock_driver(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

CUcontext current_context(void) { return pushed[top]; }

CUresult context_status(void) {
    if (!driver_is_usable()) return CUDA_ERROR_NOT_INITIALIZED;
    if (!current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    return current_context()->active ? current_context()->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

// As in the real driver, a reset keeps the handle and changes the id.
CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    LOCKED();
    if (dev != 0) return CUDA_ERROR_INVALID_DEVICE;
    if (!primary.active) primary = (struct CUctx_st){.id = primary.id + 1, .active = true};
    *pctx = &primary;
    return CUDA_SUCCESS;
}

// The test programs keep their own reference until they reset or exit.
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev) {
    return dev == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev) {
    LOCKED();
    if (dev != 0) return CUDA_ERROR_INVALID_DEVICE;
    streams_end_context(&primary);
    regions_end_context(&primary);
    primary.active = false;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    LOCKED();
    if (dev != 0) return CUDA_ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = primary.active;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    pushed[top] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx) {
    if (!ctx || top + 1 == COUNT_OF(pushed)) return CUDA_ERROR_INVALID_VALUE;
    pushed[++top] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx) {
    if (top == 0) return CUDA_ERROR_INVALID_CONTEXT;
    *pctx = pushed[top--];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    LOCKED();
    if (!ctx->active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    *ctxId = ctx->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = 0;
    return current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
