// A stand-in libcuda.so.1, which lets driver-API programs run without a GPU. It has one device,
// its kernels are C functions, and it holds only what the tests and cudaguard call.
#pragma once

#include "api/cuda_types.h"
#include "base/common.h"

#include <sys/queue.h>

#pragma GCC visibility push(hidden)

enum { MOST_THREADS = 1024, MOST_GRID_ROWS = 65535, MOST_SHARED_BYTES = 49152, MOST_PARAMETERS = 5 };
#define DEVICE_BYTES (16 * GIB)

struct CUctx_st {
    unsigned long long id;
    bool active;
    // As on a GPU, a launch does not know of an earlier kernel's fault until something has waited.
    CUresult unnoticed_fault, fault;
};

// One lock guards everything. It is held until the end of the enclosing block.
#define LOCKED() int lock_held __attribute__((cleanup(unlock_driver), unused)) = lock_driver()
int lock_driver(void);
void unlock_driver(const int *unused);

// Starts a call that needs a healthy current context.
#define ENTER()                                                                                              \
    LOCKED();                                                                                                \
    RETURN_FAILURE(context_status())
#define RETURN_FAILURE(call)                                                                                 \
    do {                                                                                                     \
        CUresult failure = (call);                                                                           \
        if (failure != CUDA_SUCCESS) return failure;                                                         \
    } while (0)

// False before cuInit(), and in a child forked after it.
bool driver_is_usable(void);

CUcontext current_context(void);
CUresult context_status(void);

enum region_kind { REGION_DEVICE, REGION_PINNED, REGION_REGISTERED, REGION_MAPPED };

// Addresses that the device can use. Device memory keeps its bytes elsewhere, so that host code
// which follows a device pointer crashes.
struct region {
    CUdeviceptr start;
    size_t size;
    char *bytes;
    enum region_kind kind;
    CUcontext context;
    LIST_ENTRY(region) link;
};

CUresult region_add(CUdeviceptr start, size_t size, void *bytes, enum region_kind kind);
CUresult region_remove(CUdeviceptr start, enum region_kind kind);
struct region *region_at(CUdeviceptr address);
void regions_end_context(CUcontext context);

// Where `size` bytes at a device address are kept, or NULL unless one region holds them all.
void *device_bytes(CUdeviceptr address, size_t size);

// NULL if there is no room.
void *map_pages(size_t size, int protection);

// Returns CUDA_SUCCESS, a fault, or CUDA_ERROR_NOT_READY to be run again later.
typedef CUresult kernel_code(const void *arguments, unsigned blocks, unsigned threads);

struct CUfunc_st {
    const char *name;
    kernel_code *run;
    struct {
        size_t offset, size;
    } parameters[MOST_PARAMETERS + 1]; // Ends at a size of 0.
};

CUfunction kernel_named(const char *name);

// Runs the kernel now, or once those before it in the stream have finished.
CUresult stream_submit(CUstream stream, CUfunction kernel, void **arguments, unsigned blocks,
                       unsigned threads);
void streams_end_context(CUcontext context);

#pragma GCC visibility pop
