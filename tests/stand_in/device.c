// What the driver says about itself, its devices and its errors.
#include "stand_in.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic pid_t initialized_by;
static size_t taken[MOST_DEVICES];

long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text && *text ? strtol(text, NULL, 10) : otherwise;
}

static int device_count(void) {
    static _Atomic int count;
    if (!count) count = (int)smaller((size_t)setting("STAND_IN_DEVICES", 1), MOST_DEVICES);
    return count;
}

bool is_device(CUdevice device) { return device >= 0 && device < device_count(); }

size_t device_capacity(void) { return (size_t)setting("STAND_IN_GIB", 16) * GIB; }

bool device_take_bytes(CUdevice device, ptrdiff_t bytes) {
    LOCKED();
    if (bytes > 0 && (size_t)bytes > device_capacity() - taken[device]) return false;
    taken[device] += (size_t)bytes;
    return true;
}

bool driver_is_usable(void) { return initialized_by == getpid(); }

CUresult cuInit(unsigned Flags) {
    if (Flags != 0) return CUDA_ERROR_INVALID_VALUE;
    if (!initialized_by) initialized_by = getpid();
    return driver_is_usable() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = STAND_IN_CUDA;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    if (!driver_is_usable()) return CUDA_ERROR_NOT_INITIALIZED;
    *count = device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev) {
    *bytes = device_capacity();
    return is_device(dev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
    ENTER();
    *total = device_capacity();
    *free = *total - taken[current_context()->device];
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev) {
    *canAccessPeer = dev != peerDev && setting("STAND_IN_PEERS", 1);
    return is_device(dev) && is_device(peerDev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MOST_THREADS,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = MOST_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = MOST_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = MOST_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = MOST_GRID_ROWS,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = MOST_GRID_ROWS,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = MOST_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MOST_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
    };
    if (!is_device(dev)) return CUDA_ERROR_INVALID_DEVICE;
    if (attrib >= COUNT_OF(values)) return CUDA_ERROR_INVALID_VALUE;
    *pi = values[attrib];
    return CUDA_SUCCESS;
}

#define NAMED(status) status, #status
static const struct error {
    CUresult status;
    const char *name, *meaning;
} errors[] = {
    {NAMED(CUDA_SUCCESS), "no error"},
    {NAMED(CUDA_ERROR_INVALID_VALUE), "invalid argument"},
    {NAMED(CUDA_ERROR_OUT_OF_MEMORY), "out of memory"},
    {NAMED(CUDA_ERROR_NOT_INITIALIZED), "initialization error"},
    {NAMED(CUDA_ERROR_INVALID_HANDLE), "invalid resource handle"},
    {NAMED(CUDA_ERROR_NOT_READY), "device not ready"},
    {NAMED(CUDA_ERROR_ILLEGAL_ADDRESS), "an illegal memory access was encountered"},
};

static CUresult describe_error(CUresult status, bool by_name, const char **text) {
    *text = NULL;
    FOR_EACH_ITEM (error, errors) {
        if (error->status == status) *text = by_name ? error->name : error->meaning;
    }
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) { return describe_error(error, true, pStr); }

CUresult cuGetErrorString(CUresult error, const char **pStr) { return describe_error(error, false, pStr); }
