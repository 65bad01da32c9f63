#include "state/contexts.h"

#include "base/arena.h"
#include "base/lock.h"
#include "real/driver.h"

static struct context *_Atomic newest;

struct context *contexts_newest(void) {
    return newest;
}

struct context *context_known(CUcontext handle) {
    struct context *context = newest;
    while (context && context->handle != handle) context = context->next;
    return context && !context->ended ? context : NULL;
}

static struct context *record_of(CUcontext handle) {
    unsigned long long id;
    if (!handle || driver.cuCtxGetId(handle, &id) != CUDA_SUCCESS) return NULL;
    struct context *context = context_known(handle);
    if (context && context->id == id) return context;

    CUdevice device;
    USE_CONTEXT(handle);
    if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS) return NULL;
    HOLD(LOCK_CONTEXTS);
    context = context_known(handle);
    if (context && context->id == id) return context;
    if (context) context->ended = true; // Its handle has been given to another.
    context = arena_take(sizeof *context);
    if (!context) return NULL;
    *context = (struct context){handle, id, device, .next = newest};
    newest = context;
    return context;
}

struct context *context_current(void) {
    CUcontext handle = NULL;
    driver.cuCtxGetCurrent(&handle);
    return record_of(handle);
}

struct context *context_of_stream(CUstream stream) {
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return context_current();
    CUcontext handle = NULL;
    driver.cuStreamGetCtx(stream, &handle);
    return record_of(handle);
}

struct context *context_primary(CUdevice device) {
    unsigned flags;
    int active = 0;
    CUcontext handle;
    if (driver.cuDevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS || !active ||
        driver.cuDevicePrimaryCtxRetain(&handle, device) != CUDA_SUCCESS)
        return NULL;
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return context_known(handle);
}
