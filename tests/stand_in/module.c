// Modules, libraries and launches. Each holds all the kernels of kernels.c, whatever its image.
#include "kernel_names.h"
#include "stand_in.h"

#include <stdlib.h>

// A library too, which has no context.
struct CUmod_st {
    CUcontext context;
    bool loaded, compiled, only_marks, has_image;
    CUmodule library; // The one that it was made from, or NULL.
    CUfunction functions[MOST_KERNELS];
    LIST_ENTRY(CUmod_st) link;
};

static LIST_HEAD(, CUmod_st) modules;

// As in the real driver, the handles of an unloaded module are used again.
static CUmodule new_module(CUcontext context, const char *image) {
    CUmodule module = LIST_FIRST(&modules);
    while (module && module->loaded) module = LIST_NEXT(module, link);
    if (!module) {
        if (!(module = calloc(1, sizeof *module))) abort();
        LIST_INSERT_HEAD(&modules, module, link);
    }
    module->context = context;
    module->loaded = true;
    module->compiled = starts_with(image, COMPILED_MARK);
    module->only_marks = module->compiled && strstr(image, "$cg_parameters[8]");
    module->has_image = *image;
    module->library = NULL;
    return module;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER();
    if (!image) return CUDA_ERROR_INVALID_VALUE;
    if (starts_with(image, COMPILED_MARK) || starts_with(image, ".version"))
        RETURN_FAILURE(streams_finish_all());
    *module = new_module(current_context(), image);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
    ENTER();
    RETURN_FAILURE(streams_finish_all());
    hmod->loaded = false;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    LOCKED();
    if (!hmod) return CUDA_ERROR_INVALID_HANDLE;
    if (hmod->context) RETURN_FAILURE(context_status());
    size_t index;
    CUfunction kernel = kernel_named(name, &index);
    if (!kernel) return CUDA_ERROR_NOT_FOUND;
    CUfunction *own = &hmod->functions[index];
    if (!*own && !(*own = malloc(sizeof **own))) abort();
    struct CUfunc_st function = *kernel;
    function.module = hmod;
    function.is_library_kernel = !hmod->context;
    if (hmod->compiled) (hmod->only_marks ? make_marking : make_checked)(&function);
    **own = function;
    *hfunc = *own;
    return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-non-const-parameter): the prototype is CUDA's.
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions, CUlibraryOption *libraryOptions,
                           void **libraryOptionValues, unsigned numLibraryOptions) {
    (void)jitOptions, (void)jitOptionsValues, (void)libraryOptions, (void)libraryOptionValues;
    (void)numLibraryOptions;
    LOCKED();
    if (!code || numJitOptions) return CUDA_ERROR_INVALID_VALUE;
    *library = (CUlibrary)new_module(NULL, code);
    return CUDA_SUCCESS;
}
// NOLINTEND(readability-non-const-parameter)

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name) {
    return cuModuleGetFunction((CUfunction *)pKernel, (CUmodule)library, name);
}

CUresult cuLibraryGetModule(CUmodule *pMod, CUlibrary library) {
    ENTER();
    LIST_FOREACH(*pMod, &modules, link) {
        if ((*pMod)->library == (CUmodule)library && (*pMod)->context == current_context())
            return CUDA_SUCCESS;
    }
    *pMod = new_module(current_context(), "of a library");
    (*pMod)->library = (CUmodule)library;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel) {
    CUmodule module;
    RETURN_FAILURE(cuLibraryGetModule(&module, (CUlibrary)((CUfunction)kernel)->module));
    return cuModuleGetFunction(pFunc, module, ((CUfunction)kernel)->name);
}

CUresult cuKernelGetLibrary(CUlibrary *pLib, CUkernel kernel) {
    *pLib = (CUlibrary)((CUfunction)kernel)->module;
    return CUDA_SUCCESS;
}

// An empty image stands for one that was loaded by a private way.
CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc) {
    LOCKED();
    *hmod = hfunc->module->has_image && !hfunc->is_library_kernel ? hfunc->module : NULL;
    return *hmod ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult name_of(CUfunction function, bool as_library_kernel, const char **name) {
    LOCKED();
    *name = function->name;
    return function->is_library_kernel == as_library_kernel ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) { return name_of(hfunc, false, name); }

CUresult cuKernelGetName(const char **name, CUkernel hfunc) { return name_of((CUfunction)hfunc, true, name); }

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
    LOCKED();
    if (current_context()) RETURN_FAILURE(current_context()->fault);
    if (paramIndex >= MOST_PARAMETERS || !func->parameters[paramIndex].size) return CUDA_ERROR_INVALID_VALUE;
    *paramOffset = func->parameters[paramIndex].offset;
    *paramSize = func->parameters[paramIndex].size;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
    return cuFuncGetParamInfo((CUfunction)kernel, paramIndex, paramOffset, paramSize);
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    *pi = 0;
    if (attrib == CU_FUNC_ATTRIBUTE_NUM_REGS) *pi = 16;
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
    // The programming guide: "A kernel launch will fail if it is issued to a stream that is not associated to
    // the current device."
    if (!f || (!f->is_library_kernel && f->module->context != stream_context(hStream)))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!blocks || !threads || threads > MOST_THREADS || larger(gridDimY, gridDimZ) > MOST_GRID_ROWS ||
        sharedMemBytes > MOST_SHARED_BYTES || extra)
        return CUDA_ERROR_INVALID_VALUE;
    struct work work = {.kernel = f, .blocks = blocks, .threads = threads};
    for (size_t i = 0; f->parameters[i].size; i++)
        memcpy((char *)work.arguments + f->parameters[i].offset, kernelParams[i], f->parameters[i].size);
    launch_count++;
    return stream_submit(hStream, &work);
}

CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                             unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                             unsigned sharedMemBytes, CUstream hStream, void **kernelParams, void **extra) {
    return cuLaunchKernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes,
                          hStream ? hStream : CU_STREAM_PER_THREAD, kernelParams, extra);
}
