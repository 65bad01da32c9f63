// What the driver says about itself, its device and its errors.
#include "stand_in.h"

#include <limits.h>
#include <unistd.h>

static _Atomic pid_t initialized_by;

bool driver_is_usable(void) { return initialized_by == getpid(); }

CUresult cuInit(unsigned Flags) {
    if (Flags != 0) return CUDA_ERROR_INVALID_VALUE;
    if (!initialized_by) initialized_by = getpid();
    return driver_is_usable() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    if (!driver_is_usable()) return CUDA_ERROR_NOT_INITIALIZED;
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev) {
    *bytes = DEVICE_BYTES;
    return dev == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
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
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
    };
    if (dev != 0) return CUDA_ERROR_INVALID_DEVICE;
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
