#include "real/driver.h"

#include "real/loader.h"

#include <stddef.h>

static CUresult not_supported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

#define MISSING(name) (__typeof__(name) *)(void (*)(void))not_supported,
struct driver driver = {DRIVER_FUNCTIONS(MISSING)};

void *driver_handle(void) {
    static void *_Atomic loaded;
    if (loaded) return loaded;
    // No lock: the loader takes its own, and threads that race here store the same values.
    void *handle = find_loaded("libcuda.so.1");
    if (!handle) return NULL;
#define RESOLVE(name) {(void **)&driver.name, #name},
    static const struct {
        void **slot;
        const char *name;
    } functions[] = {DRIVER_FUNCTIONS(RESOLVE)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = find_symbol(handle, functions[i].name);
        if (function) __atomic_store_n(functions[i].slot, function, __ATOMIC_RELAXED);
    }
    loaded = handle;
    return handle;
}

void *driver_symbol(const char *name) {
    void *handle = driver_handle();
    return handle ? find_symbol(handle, name) : NULL;
}

bool driver_has(void (*function)(void)) { return function != (void (*)(void))not_supported; }

int driver_attribute(CUdevice device, CUdevice_attribute attribute) {
    int value = 0;
    return driver.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

unsigned driver_architecture(CUdevice device) {
    return (unsigned)(10 * driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
}

bool status_is_fatal(int status) {
    enum { TENSOR_MEMORY_LEAK = 721 };
    switch (status) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case TENSOR_MEMORY_LEAK: return true;
    default: return false;
    }
}

void driver_swap_capture_mode(CUstreamCaptureMode *mode) { driver.cuThreadExchangeStreamCaptureMode(mode); }

bool driver_enter_context(CUcontext context) {
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    return context != current && driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
}

void driver_leave_context(const bool *pushed) {
    CUcontext popped;
    if (*pushed) driver.cuCtxPopCurrent_v2(&popped);
}
