// A library that uses CUDA in its constructor and destructor. $FAULTY_IN names the one that overruns.
#include "kernel_image.h"
#include "stand_in/kernel_names.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 100 };

static CUdeviceptr values;

static void poke(const char *stage) {
    const char *faulty = getenv("FAULTY_IN");
    long index = faulty && strcmp(faulty, stage) == 0 ? COUNT : 0;
    CUmodule module;
    CUfunction function;
    if (cuModuleLoadData(&module, kernel_image) || cuModuleGetFunction(&function, module, POKE_KERNEL) ||
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&values, &index}, NULL))
        abort();
    puts(stage);
}

__attribute__((constructor)) static void construct(void) {
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&values, COUNT * sizeof(int)))
        abort();
    poke("constructor");
}

__attribute__((destructor)) static void destruct(void) {
    poke("destructor");
    if (cuMemFree(values) || cuDevicePrimaryCtxRelease(0)) abort();
}
