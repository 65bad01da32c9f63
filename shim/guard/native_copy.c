#include "guard/native_copy.h"

#include "base/lock.h"
#include "common/options.h"
#include "real/driver.h"
#include "state/handles.h"

CUdeviceptr native_copy_allocate(const struct device_guards *guards, size_t size) {
    CUdeviceptr copy = 0;
    bool is_needed = options.fill == FILL_OFF && size < guards->page;
    return is_needed && driver.cuMemAlloc_v2(&copy, size) == CUDA_SUCCESS ? copy : 0;
}

CUresult native_copy_free(const struct context *context, CUdeviceptr copy, CUstream stream) {
    if (!copy) return CUDA_SUCCESS;
    USE_CONTEXT(context->handle);
    return stream ? driver.cuMemFreeAsync(copy, stream) : driver.cuMemFree_v2(copy);
}

// Programs rely on the wait inside cuMemFree(), and a capture may forbid it. Freeing a block of one byte
// gives us exactly that wait and those errors.
CUresult wait_as_free_does(const struct context *context) {
    USE_CONTEXT(context->handle);
    CUdeviceptr byte;
    CUresult result = driver.cuMemAlloc_v2(&byte, 1);
    if (result == CUDA_SUCCESS) return driver.cuMemFree_v2(byte);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? driver.cuCtxSynchronize() : result;
}

// With no other small block alive, that byte has CUDA map and unmap a page. A plain wait differs only during
// a capture, and the lock keeps one from beginning.
CUresult wait_as_free_does_when_idle(const struct context *context) {
    {
        HOLD(LOCK_STREAM_USE);
        USE_CONTEXT(context->handle);
        if (!streams_any_capturing()) return driver.cuCtxSynchronize();
    }
    return wait_as_free_does(context);
}
