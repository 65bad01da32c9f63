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

// NULL while the device has none.
static CUcontext primary_handle(CUdevice device) {
    unsigned flags;
    int active = 0;
    CUcontext handle;
    if (driver.cuDevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS || !active ||
        driver.cuDevicePrimaryCtxRetain(&handle, device) != CUDA_SUCCESS)
        return NULL;
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return handle;
}

// NOLINTNEXTLINE(misc-no-recursion): a green context's parent is not green.
static struct context *record_of(CUcontext handle, CUstream stream) {
    unsigned long long id;
    if (!handle || driver.cuCtxGetId(handle, &id) != CUDA_SUCCESS) return NULL;
    struct context *context = context_known(handle);
    if (context && context->id == id) return context;

    CUdevice device;
    USE_CONTEXT(handle);
    if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS) return NULL;
    CUgreenCtx green = NULL;
    driver.cuStreamGetGreenCtx(stream, &green);
    CUcontext primary = green ? primary_handle(device) : NULL;
    struct context *parent = green && primary != handle ? record_of(primary, CU_STREAM_LEGACY) : NULL;
    HOLD(LOCK_CONTEXTS);
    context = context_known(handle);
    if (context && context->id == id) return context;
    if (context) context->ended = true; // Its handle has been given to another.
    context = arena_take(sizeof *context);
    if (!context) return NULL;
    *context = (struct context){handle, id, device, parent ? green : NULL, parent, .next = newest};
    newest = context;
    return context;
}

struct context *context_current(void) {
    CUcontext handle = NULL;
    driver.cuCtxGetCurrent(&handle);
    return record_of(handle, CU_STREAM_LEGACY);
}

struct context *context_of_stream(CUstream stream) {
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return context_current();
    CUcontext handle = NULL;
    driver.cuStreamGetCtx(stream, &handle);
    return record_of(handle, stream);
}

struct context *context_of_handle(CUcontext handle) {
    return record_of(handle, CU_STREAM_LEGACY);
}

struct context *context_primary(CUdevice device) {
    return context_known(primary_handle(device));
}

struct context *context_of_green(CUgreenCtx green) {
    struct context *context = newest;
    while (context && context->green != green) context = context->next;
    return context && !context->ended ? context : NULL;
}
