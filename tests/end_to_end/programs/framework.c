// Built under the name of PyTorch's allocator, so that cudaguard takes its blocks for tensors.
#include "framework.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

CUdeviceptr tensor_new(size_t bytes) {
    CUdeviceptr tensor = 0;
    return cuMemAlloc(&tensor, bytes) == CUDA_SUCCESS ? tensor : 0;
}

CUresult tensor_free(CUdeviceptr tensor) { return cuMemFree(tensor); }

enum { PLACES = 8, PLACE_BYTES = 512, ON_CUDA = 1 };
static CUdeviceptr pool;
static bool is_taken[PLACES];

__attribute__((weak)) void
report_usage(CUdeviceptr tensor, long change, size_t in_use, size_t reserved,
             short device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

static void release(CUdeviceptr tensor) {
    is_taken[(tensor - pool) / PLACE_BYTES] = false;
    if (report_usage) report_usage(tensor, -PLACE_BYTES, 0, 0, ON_CUDA);
}

static struct pooled allocate(const void *self, size_t bytes) {
    (void)self, (void)bytes;
    if (!pool) cuMemAlloc(&pool, (size_t)PLACES * PLACE_BYTES);
    size_t place = 0;
    while (is_taken[place]) place++;
    is_taken[place] = true;
    CUdeviceptr tensor = pool + place * PLACE_BYTES;
    if (report_usage) report_usage(tensor, PLACE_BYTES, 0, 0, ON_CUDA);
    return (struct pooled){tensor, release, tensor};
}

typedef struct pooled allocate_function(const void *self, size_t bytes);
static allocate_function *virtual_functions[] = {NULL, NULL, allocate};
static allocate_function **allocator_object = virtual_functions;
allocate_function ***allocator __asm__("_ZN3c104cuda20CUDACachingAllocator9allocatorE") = &allocator_object;

struct pooled pooled_new(size_t bytes) {
    if (!pool && !dlopen("libtorch_cuda.so", RTLD_NOW)) abort();
    return (*allocator)[2](allocator, bytes);
}

void pooled_free(struct pooled tensor) { tensor.release(tensor.context); }

CUresult pooled_clear(CUdeviceptr start, size_t bytes) { return cuMemsetD8Async(start, 0, bytes, NULL); }

size_t pooled_count(void) {
    size_t count = 0;
    for (size_t place = 0; place < PLACES; place++) count += is_taken[place];
    return count;
}
