// The real CUDA driver, for cudaguard's own calls. These bypass the wrappers.
#pragma once

#include "api/cuda_types.h"

#include <stdbool.h>

// clang-format off
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuLogsRegisterCallback)                    \
    X(cuCoredumpGetAttributeGlobal) X(cuCoredumpSetAttributeGlobal)                                          \
    X(cuDeviceGetCount) X(cuDeviceGetAttribute) X(cuDeviceTotalMem_v2) X(cuDeviceCanAccessPeer)              \
    X(cuDevicePrimaryCtxGetState) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2)                \
    X(cuDevicePrimaryCtxReset_v2) X(cuCtxDestroy_v2) \
    X(cuCtxGetCurrent) X(cuCtxGetId) X(cuCtxGetDevice) X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2)          \
    X(cuCtxGetFlags) X(cuCtxSetFlags) X(cuCtxGetLimit) X(cuCtxGetStreamPriorityRange) X(cuCtxSynchronize)                                      \
    X(cuModuleLoadData) X(cuModuleGetFunction) X(cuLaunchKernel)                                             \
    X(cuFuncSetAttribute) X(cuMemsetD8Async) X(cuMemsetD32Async) X(cuFuncGetName) X(cuFuncGetParamInfo) X(cuFuncGetAttribute)                                             \
    X(cuKernelGetName) X(cuKernelGetParamInfo) X(cuKernelGetAttribute)                                       \
    X(cuStreamCreateWithPriority) X(cuStreamQuery) X(cuStreamIsCapturing) X(cuStreamGetCaptureInfo_v3)       \
    X(cuStreamGetCtx) X(cuStreamGetFlags) X(cuThreadExchangeStreamCaptureMode)                               \
    X(cuMemAlloc_v2) X(cuMemAllocPitch_v2) X(cuMemAllocManaged) X(cuMemHostAlloc) X(cuMemAllocAsync) X(cuMemHostRegister_v2) \
    X(cuMemAllocFromPoolAsync) X(cuMemFree_v2) X(cuMemFreeHost) X(cuMemFreeAsync) X(cuMemcpyDtoHAsync_v2)    \
    X(cuPointerGetAttributes) X(cuMemHostGetDevicePointer_v2)                                                    \
    X(cuMemGetAllocationGranularity) X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate)               \
    X(cuMemRelease) X(cuMemMap) X(cuMemUnmap) X(cuMemSetAccess)                                              \
    X(cuMemExportToShareableHandle) X(cuMemImportFromShareableHandle)                                        \
    X(cuGraphGetNodes) X(cuGraphNodeGetType) X(cuGraphKernelNodeGetParams_v2) X(cuGraphMemcpyNodeGetParams)  \
    X(cuGraphMemsetNodeGetParams) X(cuGraphChildGraphNodeGetGraph)
// clang-format on

// A function that the installed driver lacks returns CUDA_ERROR_NOT_SUPPORTED.
// All are set once driver_handle() has been called.
extern struct driver {
#define DECLARE(name) __typeof__(name) *name;
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
} driver;

// The loaded libcuda, or NULL while the program has not loaded one.
void *driver_handle(void);

// NULL if the driver is not loaded, or has no such symbol.
void *driver_symbol(const char *name);

// 0 if the driver cannot say.
int driver_attribute(CUdevice device, CUdevice_attribute attribute);

// True for the errors that end a context, which every later call then returns.
bool status_is_fatal(int status);

// Within the enclosing block, another thread's stream capture does not forbid this thread's calls.
#define IGNORE_OTHER_CAPTURES()                                                                              \
    CUstreamCaptureMode capture_mode __attribute__((cleanup(driver_swap_capture_mode))) =                    \
        CU_STREAM_CAPTURE_MODE_RELAXED;                                                                      \
    driver_swap_capture_mode(&capture_mode)
void driver_swap_capture_mode(CUstreamCaptureMode *mode);

// Within the enclosing block, `context` is current.
#define USE_CONTEXT(context)                                                                                 \
    bool context_pushed __attribute__((cleanup(driver_leave_context), unused)) = driver_enter_context(context)
bool driver_enter_context(CUcontext context);
void driver_leave_context(const bool *pushed);
