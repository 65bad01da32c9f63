// What older drivers do not say, what newer ones add, and what network cards need.
#include "kernel_image.h"
#include "kernel_ptx.h"
#include "scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

// cudaguard goes by a program's imports too, and these calls must not show among those of the other
// scenarios.
typedef CUresult any_call(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
#define CALL(name, ...) call_by_name(#name, (uint64_t[5]){__VA_ARGS__})

static any_call *look_up(const char *name) {
    return (any_call *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static CUresult call_by_name(const char *name, const uint64_t *words) {
    return look_up(name)(words[0], words[1], words[2], words[3], words[4]);
}

static CUstream new_stream(void) {
    CUstream stream = NULL;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static void *set_later(void *flag) {
    usleep(faulty ? 1600000 : 50000);
    *(volatile int *)flag = 1;
    return NULL;
}

static int *flag_set_later(void) {
    pthread_t thread;
    int *flag = pinned_ints(1);
    pthread_create(&thread, NULL, set_later, flag);
    pthread_detach(thread);
    return flag;
}

// ---- Older ----

static void poke_freed_block(CUfunction poke) {
    if (faulty) cuMemFree(block);
    cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&block, &(long){3}}, NULL);
}

static CUlibrary load_library(const void *image) {
    CUlibrary library = NULL;
    // As cuBLASLt does, it gives the option no value.
    cuLibraryLoadData(&library, image, NULL, NULL, 0, &(CUlibraryOption){CU_LIBRARY_BINARY_IS_PRESERVED},
                      NULL, 1);
    return library;
}

static CUkernel library_poke(const void *image) {
    CUkernel poke = NULL;
    cuLibraryGetKernel(&poke, load_library(image), POKE_KERNEL);
    return poke;
}

SCENARIO(kernel_of_module) { poke_freed_block(kernel(POKE_KERNEL)); }

SCENARIO(kernel_of_library) { poke_freed_block((CUfunction)library_poke(kernel_image)); }

// A library's kernel outlives the reset.
SCENARIO(kernel_first_launched_after_a_fault) {
    CUfunction poke = (CUfunction)library_poke(kernel_image);
    POKE(block, 1L << 40);
    cuCtxSynchronize();
    cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&block, &(long){3}}, NULL);
    cuDevicePrimaryCtxReset(0);
    use_primary_context();
    cuMemAlloc(&block, BYTES);
    poke_freed_block(poke);
}

SCENARIO(function_of_library_kernel) {
    CUfunction poke;
    cuKernelGetFunction(&poke, library_poke(kernel_ptx));
    poke_freed_block(poke);
}

SCENARIO(function_of_library_module) {
    CUmodule module;
    CUfunction poke;
    cuLibraryGetModule(&module, load_library(kernel_image));
    cuModuleGetFunction(&poke, module, POKE_KERNEL);
    poke_freed_block(poke);
}

// With `faulty`, the image does not say what its kernels take.
SCENARIO(vendor_kernel_reads_past_block) {
    CUmodule module;
    CUfunction peek;
    cuModuleLoadData(&module, faulty ? (const void *)"" : kernel_image);
    cuModuleGetFunction(&peek, module, VENDOR_KERNEL);
    cuMemsetD8(block, 0, BYTES);
    cuLaunchKernel(peek, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&block, &(long){4096}}, NULL);
    printf("wait %d\n", cuCtxSynchronize());
}

SCENARIO(collective_waits_for_ranks) {
    int *flag = flag_set_later();
    LAUNCH(COLLECTIVE_KERNEL, 1, 1, &flag);
    cuCtxSynchronize();
}

// ---- Newer ----

SCENARIO(copy_with_attributes) {
    unsigned in_stream_order[6] = {1};
    CALL(cuMemcpyWithAttributesAsync, block, (uint64_t)host, faulty ? BYTES + 4 : BYTES,
         (uint64_t)in_stream_order);
}

static void do_nothing(void *unused) { (void)unused; }

// The host function could be what tells the program that the fill is over.
SCENARIO(second_host_function) {
    CUstream first = new_stream();
    cuLaunchKernel(kernel(FILL_KERNEL), 1, 1, 1, COUNT, 1, 1, 0, first, (void *[]){&block, &(int){7}}, NULL);
    if (!faulty) CALL(cuLaunchHostFunc_v2, (uint64_t)first, (uint64_t)do_nothing);
    cuMemcpyDtoHAsync(host, block, BYTES, new_stream());
}

SCENARIO(recapture) {
    CUstream stream = new_stream();
    CUgraph graph;
    size_t nodes = 0;
    cuGraphCreate(&graph, 0);
    CALL(cuStreamBeginRecaptureToGraph, (uint64_t)stream, CU_STREAM_CAPTURE_MODE_GLOBAL, (uint64_t)graph);
    cuLaunchKernel(kernel(FILL_KERNEL), 1, 1, 1, COUNT, 1, 1, 0, stream, (void *[]){&block, &(int){7}}, NULL);
    if (cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS) cuGraphGetNodes(graph, NULL, &nodes);
    printf("%zu nodes\n", nodes);
}

SCENARIO(detached_context) {
    CUcontext context;
    CUdeviceptr values;
    CALL(cuCtxCreate_v2, (uint64_t)&context);
    cuMemAlloc(&values, BYTES);
    if (faulty) CALL(cuCtxDetach, (uint64_t)context);
    use_primary_context();
    cuMemcpyHtoD(values, host, BYTES);
}

SCENARIO(imported_event) {
    CUevent event;
    CUstream first = new_stream();
    CUstream second = new_stream();
    cuMemsetD8Async(block, 1, BYTES, first);
    // Another process could pass on word that the set is over.
    if (!faulty && cuIpcOpenEventHandle(&event, (CUipcEventHandle){{0}}) == CUDA_SUCCESS)
        cuStreamWaitEvent(second, event, 0);
    cuMemcpyDtoHAsync(host, block, BYTES, second);
}

// The reader follows the writer, though only with `faulty` by a call that cudaguard knows nothing of.
SCENARIO(call_of_the_future) {
    any_call *follow = NULL;
    CUstream first = new_stream();
    CUstream second = new_stream();
    cuGetProcAddress("cuStreamFollowContext", (void **)&follow, 12000, 0, NULL);
    CALL(cuDeviceGetColor, (uint64_t)host);
    cuMemsetD8Async(block, 1, BYTES, first);
    printf("%d\n", faulty ? follow((uint64_t)second, 0, 0, 0, 0) : cuStreamSynchronize(first));
    cuMemcpyDtoHAsync(host, block, BYTES, second);
    if (getenv("FAULT")) POKE(0, 0);
    cuCtxSynchronize();
}

// ---- Network cards ----

static void set_sync_memops(void) {
    CALL(cuPointerSetAttribute, (uint64_t) & (unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block);
}

// A copy within the device returns before it is done. The flag is set before it, or with $LATE after it.
SCENARIO(sync_memops) {
    CUdeviceptr source;
    cuMemAlloc(&source, BYTES);
    cuMemsetD8(source, 1, BYTES);
    if (!getenv("LATE")) set_sync_memops();
    int *flag = flag_set_later();
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    cuMemcpyDtoD(block, source, BYTES);
    if (getenv("LATE")) set_sync_memops();
    puts(cuStreamQuery(NULL) == CUDA_SUCCESS ? "copied" : "pending");
    cuCtxSynchronize();
}

SCENARIO(says_if_memory_is_virtual) {
    CUdeviceptr values;
    // The byte after this many is in a gap, or else in a canary.
    cuMemAlloc(&values, 4096);
    POKE(values, 1024);
    puts(cuCtxSynchronize() == CUDA_SUCCESS ? "plain" : "virtual");
}

SCENARIO(many_small_blocks) {
    size_t available;
    size_t total;
    for (int i = 0; i < 400; i++) {
        static CUdeviceptr blocks[400];
        cuMemAlloc(&blocks[i], BYTES);
    }
    cuMemGetInfo(&available, &total);
    printf("%zu\n", (total - available) * 1000 / total);
}
