// As much of cudart as one_device.c needs, over the stand-in driver.
#include <cuda.h>
#include <cuda_runtime_api.h>

const char *cudaGetErrorName(cudaError_t error) { return error ? "an error" : "cudaSuccess"; }

cudaError_t cudaSetDevice(int device) {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, device);
    return (cudaError_t)cuCtxSetCurrent(context);
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    cudaSetDevice(0);
    return (cudaError_t)cuMemAlloc((CUdeviceptr *)devPtr, size);
}
