// A stand-in libcuda.so.1, which lets driver-API programs run without a GPU. Its kernels are C functions,
// and it holds only what the tests and cudaguard call. docs/testing.md lists the variables that shape it.
//
// Its rules for several devices are quoted from CUDA's headers and programming guide. Where those are silent,
// it refuses.
#pragma once

#include "api/cuda_types.h"
#include "common/common.h"

#include <sys/queue.h>

#pragma GCC visibility push(hidden)

enum { MOST_THREADS = 1024, MOST_GRID_ROWS = 65535, MOST_SHARED_BYTES = 49152, MOST_PARAMETERS = 5 };
enum { MOST_DEVICES = 4 };

// The CUDA whose driver this is. stand_in.mk hides the calls of later ones.
#ifndef STAND_IN_CUDA
#define STAND_IN_CUDA CUDA_VERSION
#endif

// A number from the environment.
long setting(const char *name, long otherwise);

bool is_device(CUdevice device);
size_t device_capacity(void);
// Counts memory as taken from the device, or as given back. False if there is not that much.
bool device_take_bytes(CUdevice device, ptrdiff_t bytes);

struct CUctx_st {
    unsigned long long id;
    bool active;
    CUdevice device;
    unsigned flags;
    uint64_t peers; // The context_bit() of each context whose memory its kernels can use.
    CUstream default_stream;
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

// True while stand_in_stall() lasts.
bool devices_are_stalled(void);
extern _Atomic unsigned launch_count;

// False before cuInit(), and in a child forked after it.
bool driver_is_usable(void);

CUcontext current_context(void);
CUresult context_status(void);
uint64_t context_bit(CUcontext context);
void contexts_note_fault(CUresult fault);

struct CUmemPoolHandle_st {
    CUdevice device;
    unsigned users; // A bit for each other device that has been given access.
};

enum region_kind {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_REGISTERED,
    REGION_MAPPED,
    REGION_MANAGED,
    REGION_POOL
};

// Addresses that the device can use. Device memory keeps its bytes elsewhere, so that host code
// which follows a device pointer crashes.
struct region {
    CUdeviceptr start;
    size_t size;
    char *bytes;
    enum region_kind kind;
    CUcontext context;
    CUdevice device;
    CUmemoryPool pool;
    unsigned readers, writers; // Of virtual memory: a bit for each device.
    bool syncs_memory_operations;
    unsigned long long shared_page; // The number of the page that a small block was cut from, or 0.
    LIST_ENTRY(region) link;
};

// It belongs to the current context, and takes its device's memory if its kind does.
CUresult region_add(struct region region);
CUresult region_remove(CUdeviceptr start, enum region_kind kind);
struct region *region_at(CUdeviceptr address);
void regions_end_context(CUcontext context);

// Where `size` bytes at a device address are kept, or NULL unless one region holds them all.
void *region_bytes(CUdeviceptr address, size_t size);
// The same for the kernel that is running, and so NULL too if its context has no access.
void *device_bytes(CUdeviceptr address, size_t size);
bool region_is_open_to(const struct region *region, CUcontext context, bool writing);
CUcontext running_context(void);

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
    CUmodule module;
    bool is_library_kernel; // It is a CUkernel.
};

enum { MOST_KERNELS = 32 };
// Gives its place among them too.
CUfunction kernel_named(const char *name, size_t *index);
CUresult store(CUdeviceptr values, long index, int value);

// Makes a kernel do what its instrumented copy would.
void make_checked(CUfunction function);
// Or into its marking copy.
void make_marking(CUfunction function);
kernel_code exchange;

enum { MOST_ARGUMENT_BYTES = 1024, MOST_NODES = 8 };

// A launch, with its own copy of the arguments. A copy, a set or a wait is that of a kernel with no name.
struct work {
    uint64_t arguments[MOST_ARGUMENT_BYTES / sizeof(uint64_t)];
    CUfunction kernel;
    unsigned blocks, threads;
    STAILQ_ENTRY(work) link;
};

// Runs the kernel now, or once those before it in the stream have finished, or captures it.
CUresult stream_submit(CUstream stream, const struct work *work);
// Queues work that is no launch of the program's. `code` must live for ever.
CUresult stream_submit_own(CUstream stream, CUfunction code, const void *arguments, size_t size);
// NULL for a bad handle.
CUcontext stream_context(CUstream stream);
// Makes the stream's later work wait for all that `context` has queued, or that context's for the stream's.
// Non-blocking streams count only with `all`.
CUresult stream_follow_context(CUstream stream, CUcontext context, bool all);
CUresult context_follow_stream(CUcontext context, CUstream stream, bool all);
void streams_end_context(CUcontext context);
// The wait within a free, which leaves captures alone.
CUresult streams_finish_all(void);
CUresult streams_finish_context(CUcontext context);

// Either address may be that of pageable memory.
struct copy {
    CUdeviceptr to, from;
    size_t size;
};
extern struct CUfunc_st copy_code;

// A chain of kernels and copies. An executable graph is a copy of one.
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
