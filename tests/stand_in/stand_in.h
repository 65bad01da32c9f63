// A stand-in libcuda.so.1, which lets driver-API programs run without a GPU. It has one device,
// its kernels are C functions, and it holds only what the tests and cudaguard call.
#pragma once

#include "api/cuda_types.h"
#include "common/common.h"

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
    CUmodule module;                   // NULL unless the module's image is PTX.
};

CUfunction kernel_named(const char *name);
CUresult store(CUdeviceptr values, long index, int value);

// Makes a kernel do what its instrumented copy would.
void make_checked(CUfunction function);
kernel_code exchange;

enum { MOST_ARGUMENT_BYTES = 1024, MOST_NODES = 8 };

// A launch, with its own copy of the arguments.
struct work {
    uint64_t arguments[MOST_ARGUMENT_BYTES / sizeof(uint64_t)];
    CUfunction kernel;
    unsigned blocks, threads;
    STAILQ_ENTRY(work) link;
};

// Runs the kernel now, or once those before it in the stream have finished, or captures it.
CUresult stream_submit(CUstream stream, const struct work *work);
void streams_end_context(CUcontext context);
// The wait within a free, which leaves captures alone.
CUresult streams_finish_all(void);

// A chain of kernels. An executable graph is a copy of one.
struct CUgraph_st {
    bool ruined;
    size_t count;
    struct CUgraphNode_st {
        struct work work;
        void *arguments[MOST_PARAMETERS];
    } nodes[MOST_NODES];
    CUgraphNode last;
};

// Where a stream keeps the graph that it is capturing, or NULL for a bad handle.
CUgraph *stream_capture(CUstream stream);
CUresult graph_add(CUgraph graph, const struct work *work);

#pragma GCC visibility pop
