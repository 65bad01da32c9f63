// Built under a name of NVIDIA's.
#include "vendor.h"

struct vendor_handle vendor_create(void) {
    struct vendor_handle handle;
    cuMemAlloc(&handle.workspace, 1024);
    cuEventCreate(&handle.event, 0);
    return handle;
}

int vendor_compute(const struct vendor_handle *handle, CUfunction poke) {
    void *arguments[] = {(void *)&handle->workspace, &(long){0}};
    return cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL) != CUDA_SUCCESS;
}

int vendor_record(const struct vendor_handle *handle) {
    return cuEventRecord(handle->event, NULL) != CUDA_SUCCESS;
}
