// Modules and launches. Every module holds all the kernels of kernels.c, whatever its image.
#include "kernel_names.h"
#include "stand_in.h"

// A module of PTX has functions of its own. As in the real driver, its handles are used again.
static struct CUmod_st {
    bool loaded, compiled;
    struct CUfunc_st functions[2];
} modules[16];

static bool is_of_ptx(CUmodule module) { return (uintptr_t)module - (uintptr_t)modules < sizeof modules; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    *module = (CUmodule)image;
    if (!image) return CUDA_ERROR_INVALID_VALUE;
    bool compiled = starts_with(image, COMPILED_MARK);
    if (!compiled && !starts_with(image, ".version")) return CUDA_SUCCESS;
    RETURN_FAILURE(streams_finish_all());
    FOR_EACH_ITEM (unused, modules) {
        if (unused->loaded) continue;
        *unused = (struct CUmod_st){true, compiled};
        *module = unused;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuModuleUnload(CUmodule hmod) {
    ENTER();
    if (is_of_ptx(hmod)) hmod->loaded = false;
    return streams_finish_all();
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    ENTER();
    if (!hmod) return CUDA_ERROR_INVALID_HANDLE;
    *hfunc = kernel_named(name);
    if (!*hfunc) return CUDA_ERROR_NOT_FOUND;
    if (!is_of_ptx(hmod)) return CUDA_SUCCESS;
    CUfunction own = &hmod->functions[strcmp(name, FILL_KERNEL) == 0];
    *own = **hfunc;
    own->module = hmod;
    if (hmod->compiled) make_checked(own);
    *hfunc = own;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc) {
    *hmod = hfunc->module;
    return *hmod ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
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
