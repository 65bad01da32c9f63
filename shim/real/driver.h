// The real CUDA driver, for cudaguard's own calls. These bypass the wrappers.
#pragma once

#include "api/cuda_types.h"

#include <stdbool.h>

// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cuCoredumpGetAttributeGlobal) X(cuCoredumpSetAttributeGlobal) X(cuCtxDestroy_v2) X(cuCtxGetCurrent) \
    X(cuCtxGetDevice) X(cuCtxGetFlags) X(cuCtxGetId) X(cuCtxGetStreamPriorityRange) X(cuCtxPopCurrent_v2) \
    X(cuCtxPushCurrent_v2) X(cuCtxRecordEvent)  X(cuCtxSynchronize) \
    X(cuDeviceCanAccessPeer) X(cuDeviceGetAttribute) X(cuDeviceGetCount) X(cuDevicePrimaryCtxGetState) \
    X(cuDevicePrimaryCtxRelease_v2) X(cuDevicePrimaryCtxReset_v2) X(cuDevicePrimaryCtxRetain) \
    X(cuDeviceTotalMem_v2) X(cuDriverGetVersion) X(cuEventCreate) X(cuEventQuery) X(cuFuncGetAttribute) \
    X(cuFuncGetName) X(cuFuncGetParamInfo) X(cuFuncSetAttribute) X(cuGetErrorName) X(cuGetErrorString) \
    X(cuGraphChildGraphNodeGetGraph) X(cuGraphGetNodes) X(cuGraphKernelNodeGetParams_v2) \
    X(cuGraphMemcpyNodeGetParams) X(cuGraphMemsetNodeGetParams) X(cuGraphNodeGetType) \
    X(cuKernelGetAttribute) X(cuKernelGetName) X(cuKernelGetParamInfo) X(cuLaunchKernel) \
    X(cuLogsRegisterCallback) X(cuMemAddressFree) X(cuMemAddressReserve) X(cuMemAllocAsync) \
    X(cuMemAllocFromPoolAsync) X(cuMemAllocManaged) X(cuMemAllocPitch_v2) X(cuMemAlloc_v2) X(cuMemCreate) \
    X(cuMemExportToShareableHandle) X(cuMemFreeAsync) X(cuMemFreeHost) X(cuMemFree_v2) \
    X(cuMemGetAllocationGranularity) X(cuMemHostAlloc) X(cuMemHostGetDevicePointer_v2) \
    X(cuMemHostRegister_v2) X(cuMemImportFromShareableHandle) X(cuMemMap) X(cuMemRelease) \
    X(cuMemSetAccess) X(cuMemUnmap) X(cuMemcpyDtoHAsync_v2) X(cuMemsetD32Async) X(cuModuleGetFunction) \
    X(cuModuleLoadData) X(cuPointerGetAttributes) X(cuStreamCreateWithPriority) \
    X(cuStreamGetCaptureInfo_v3) X(cuStreamGetCtx) X(cuStreamGetFlags) X(cuStreamIsCapturing) \
    X(cuStreamQuery) X(cuThreadExchangeStreamCaptureMode) \
    X(cuCtxGetLimit) X(cuFuncGetModule) X(cuKernelGetFunction) X(cuKernelGetLibrary) X(cuMemsetD8Async) \
    X(cuModuleGetGlobal_v2) X(cuModuleUnload) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuGraphClone) X(cuGraphDestroy) X(cuGraphExecGetFlags) X(cuGraphExecUpdate_v2) \
    X(cuGraphKernelNodeGetAttribute) X(cuGraphKernelNodeSetParams_v2) X(cuGraphNodeFindInClone) \
    X(cuGraphGetEdges_v2) \
    X(cuDeviceGetDefaultMemPool) X(cuDeviceGetMemPool) X(cuStreamGetGreenCtx) X(cuStreamGetCaptureInfo_v2) \
    X(cuEventDestroy_v2) X(cuEventRecord) X(cuStreamWaitEvent) \
    X(cuMemcpyAsync) X(cuStreamSynchronize) X(cuMemGetInfo_v2) X(cuStreamWriteValue32_v2)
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

#define DRIVER_HAS(name) driver_has((void (*)(void))driver.name)
bool driver_has(void (*function)(void));

// 0 if the driver cannot say.
int driver_attribute(CUdevice device, CUdevice_attribute attribute);

// 90 for compute capability 9.0.
unsigned driver_architecture(CUdevice device);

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
