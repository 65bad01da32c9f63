// One launch and a double free, through functions that are linked, or looked up as the argument says:
// dlsym, resolver, resolver_v2 or per_thread. With an argument before that, it looks up the call that exports
// memory.
#include "kernel_image.h"
#include "stand_in/kernel_names.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_CUDA = 12000 };

static const char *way;

#ifdef LINKED
#define CALL(name) name
#else
// cuda.h turns a plain name into the exported one.
#define QUOTED(symbol) #symbol
#define CALL(name) ((__typeof__(name) *)look_up(#name, QUOTED(name)))

static void *look_up(const char *name, const char *symbol) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (strcmp(way, "dlsym") == 0) return dlsym(driver, symbol);

    void *function = NULL;
    if (strcmp(way, "resolver") == 0) {
        CUresult (*resolve)(const char *, void **, int, cuuint64_t) = dlsym(driver, "cuGetProcAddress");
        resolve(name, &function, OLDEST_CUDA, 0);
        return function;
    }
    // Like cudart, it first asks the resolver for the resolver.
    __typeof__(cuGetProcAddress_v2) *resolve = dlsym(driver, "cuGetProcAddress_v2");
    resolve("cuGetProcAddress", (void **)&resolve, OLDEST_CUDA, 0, NULL);
    resolve(name, &function, OLDEST_CUDA,
            strcmp(way, "per_thread") == 0 ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, NULL);
    return function;
}
#endif

int main(int count, char **arguments) {
    CUcontext context;
    CUmodule module;
    CUfunction fill;
    CUdeviceptr values;
    int value = 7;
    int result = 0;
    way = arguments[count - 1];
#ifndef LINKED
    if (count > 2) (void)CALL(cuIpcGetMemHandle);
#endif
    CALL(cuInit)(0);
    CALL(cuDevicePrimaryCtxRetain)(&context, 0);
    CALL(cuCtxSetCurrent)(context);
    CALL(cuModuleLoadData)(&module, kernel_image);
    CALL(cuModuleGetFunction)(&fill, module, FILL_KERNEL);
    CALL(cuMemAlloc)(&values, 32 * sizeof value);                                              // allocation
    CALL(cuLaunchKernel)(fill, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&values, &value}, NULL); // launch
    CALL(cuMemcpyDtoH)(&result, values, sizeof result);
    CALL(cuMemFree)(values);                  // first free
    CUresult again = CALL(cuMemFree)(values); // second free
    printf("result %d, second free %d\n", result, again);
}
