// cuGetProcAddress: from a call's plain name to its newest exported form.
#include "stand_in.h"

#include <dlfcn.h>
#include <stdio.h>

static void *exported(const char *name, const char *suffix) {
    char symbol[128];
    (void)snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *function = dlsym(self, symbol);
    dlclose(self);
    return function;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags) {
    if (!symbol || !pfn || cudaVersion > STAND_IN_CUDA) return CUDA_ERROR_INVALID_VALUE;
    *pfn = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? exported(symbol, "_ptsz") : NULL;
    if (!*pfn) *pfn = exported(symbol, "_v2");
    if (!*pfn) *pfn = exported(symbol, "");
    return *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus) {
    CUresult result = cuGetProcAddress(symbol, pfn, cudaVersion, flags);
    if (symbolStatus)
        *symbolStatus = result ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND : CU_GET_PROC_ADDRESS_SUCCESS;
    return result == CUDA_ERROR_NOT_FOUND ? CUDA_SUCCESS : result;
}
