#include "stand_in.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUctx_st contexts[64];      // Each device's primary context comes first.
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

uint64_t context_bit(CUcontext context) { return (uint64_t)1 << (context - contexts); }

// CUDA_ERROR_ILLEGAL_ADDRESS: "This leaves the process in an inconsistent state and any further CUDA work
// will return the same error."
void contexts_note_fault(CUresult fault) {
    FOR_EACH_ITEM (context, contexts) {
        if (context->active && !context->unnoticed_fault) context->unnoticed_fault = fault;
    }
}

static CUcontext start(CUcontext context, CUdevice device) {
    static unsigned long long started;
    *context = (struct CUctx_st){++started, true, device};
    return context;
}

static void end(CUcontext ending) {
    streams_end_context(ending);
    regions_end_context(ending);
    ending->active = false;
    FOR_EACH_ITEM (context, contexts) {
        context->peers &= ~context_bit(ending);
    }
}

// As in the real driver, a reset keeps the handle and changes the id.
CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    LOCKED();
    if (!is_device(dev)) return CUDA_ERROR_INVALID_DEVICE;
    *pctx = contexts[dev].active ? &contexts[dev] : start(&contexts[dev], dev);
    return CUDA_SUCCESS;
}

// The test programs keep their own reference until they reset or exit.
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev) {
    return is_device(dev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev) {
    LOCKED();
    if (!is_device(dev)) return CUDA_ERROR_INVALID_DEVICE;
    end(&contexts[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    LOCKED();
    if (!is_device(dev)) return CUDA_ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = contexts[dev].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev) {
    LOCKED();
    if (flags || !is_device(dev)) return CUDA_ERROR_INVALID_VALUE;
    CUcontext context = &contexts[MOST_DEVICES];
    while (context->active)
        if (++context == contexts + COUNT_OF(contexts)) return CUDA_ERROR_OUT_OF_MEMORY;
    return cuCtxPushCurrent_v2(*pctx = start(context, dev));
}

CUresult cuCtxDestroy_v2(CUcontext ctx) {
    LOCKED();
    if (!ctx || !ctx->active) return CUDA_ERROR_INVALID_CONTEXT;
    end(ctx);
    if (current_context() == ctx) cuCtxPopCurrent_v2(&ctx);
    return CUDA_SUCCESS;
}

// There is no cuCtxAttach() here, so this is always the last use.
CUresult cuCtxDetach(CUcontext ctx) { return cuCtxDestroy_v2(ctx); }

CUresult cuCtxGetFlags(unsigned *flags) {
    ENTER();
    *flags = current_context()->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned flags) {
    ENTER();
    current_context()->flags = flags;
    return CUDA_SUCCESS;
}

// "On success all allocations from peerContext will immediately be accessible by the current context", and
// "access granted by this call is unidirectional".
CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags) {
    ENTER();
    int possible = 0;
    if (Flags || !peerContext || peerContext == current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    cuDeviceCanAccessPeer(&possible, current_context()->device, peerContext->device);
    if (!possible) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (current_context()->peers & context_bit(peerContext)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    current_context()->peers |= context_bit(peerContext);
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext) {
    ENTER();
    if (!peerContext) return CUDA_ERROR_INVALID_CONTEXT;
    if (!(current_context()->peers & context_bit(peerContext))) return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    current_context()->peers &= ~context_bit(peerContext);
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
    *device = current_context() ? current_context()->device : 0;
    return current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
