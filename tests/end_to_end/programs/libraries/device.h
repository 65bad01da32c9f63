// Starts the driver, for the programs that use a library.
#pragma once

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d failed\n", __LINE__), exit(1)))

static inline void start_device(void) {
    CUcontext context;
    REQUIRE(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxSetCurrent(context) == 0);
}

static inline void *device_block(size_t bytes) {
    CUdeviceptr block;
    REQUIRE(cuMemAlloc(&block, bytes) == 0);
    return (void *)block;
}
