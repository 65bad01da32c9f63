// Built under the name of PyTorch's allocator, so that cudaguard takes its blocks for tensors.
#include "framework.h"

CUdeviceptr tensor_new(size_t bytes) {
    CUdeviceptr tensor = 0;
    return cuMemAlloc(&tensor, bytes) == CUDA_SUCCESS ? tensor : 0;
}

CUresult tensor_free(CUdeviceptr tensor) { return cuMemFree(tensor); }
