// Modules and launches. Every module holds all the kernels of kernels.c, whatever its image.
#include "stand_in.h"

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    *module = (CUmodule)image;
    return image ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    ENTER();
    if (!hmod) return CUDA_ERROR_INVALID_HANDLE;
    *hfunc = kernel_named(name);
    return *hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    *name = hfunc->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
    if (paramIndex >= MOST_PARAMETERS || !func->parameters[paramIndex].size) return CUDA_ERROR_INVALID_VALUE;
    *paramOffset = func->parameters[paramIndex].offset;
    *paramSize = func->parameters[paramIndex].size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    *pi = 0;
    if (attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *pi = MOST_THREADS;
    if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) *pi = MOST_SHARED_BYTES;
    return hfunc ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
                        CUstream hStream, void **kernelParams, void **extra) {
    ENTER();
    unsigned blocks = gridDimX * gridDimY * gridDimZ;
    unsigned threads = blockDimX * blockDimY * blockDimZ;
    if (!f) return CUDA_ERROR_INVALID_HANDLE;
    if (!blocks || !threads || threads > MOST_THREADS || larger(gridDimY, gridDimZ) > MOST_GRID_ROWS ||
        sharedMemBytes > MOST_SHARED_BYTES || extra)
        return CUDA_ERROR_INVALID_VALUE;
    struct work work = {.kernel = f, .blocks = blocks, .threads = threads};
    for (size_t i = 0; f->parameters[i].size; i++)
        memcpy((char *)work.arguments + f->parameters[i].offset, kernelParams[i], f->parameters[i].size);
    return stream_submit(hStream, &work);
}

CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                             unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                             unsigned sharedMemBytes, CUstream hStream, void **kernelParams, void **extra) {
    return cuLaunchKernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes,
                          hStream ? hStream : CU_STREAM_PER_THREAD, kernelParams, extra);
}
