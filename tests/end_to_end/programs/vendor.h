// A library with handles, as NVIDIA's have. Each handle owns a workspace and an event.
#pragma once

#include <cuda.h>

struct vendor_handle {
    CUdeviceptr workspace;
    CUevent event;
};

struct vendor_handle vendor_create(void);
// Both return 0 for success.
int vendor_compute(const struct vendor_handle *handle, CUfunction poke);
int vendor_record(const struct vendor_handle *handle);
