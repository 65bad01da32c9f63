// What a call asks CUDA to do, in one form for the runtime and the driver. Rules read only this,
// so each is written once for all the calls that can break it.
#pragma once

#include "api/cuda_types.h"
#include "common/range_map.h"

enum action {
    OTHER,
    INITIALIZE,
    CONTROL_DUMPS,
    READ_ERROR,
    DECLARE_SYMBOL,
    DECLARE_MANAGED_SYMBOL,
    DECLARE_KERNEL,
    FIND_SYMBOL,
    ALLOCATE,
    RELEASE,
    TRANSFER, // A copy or a set.
    LAUNCH,
    LAUNCH_UNSEEN, // Device work whose kernel and arguments the call does not show.
    WAIT,
    RECORD_EVENT,
    AWAIT_EVENT,
    TIME_EVENTS,
    AWAIT_OUTSIDE, // The stream stalls until a flag or a semaphore is set.
    RUN_ON_HOST,
    SIGNAL_OUTSIDE, // The stream tells the host, or another process, how far it has got.
    HIDE_ORDER,     // Streams are ordered in a way that we do not follow.
    LOSE_TRACK,     // From here on, calls do not mean what they seem to.
    DESTROY,
    END_CONTEXT,
    BEGIN_CAPTURE,
    END_CAPTURE,
    END_GRAPH,
    SET_GRAPH,
    SET_GRAPH_NODE,
    CHANGE_GRAPH_NODE, // Of a graph that is not executable.
    LAUNCH_GRAPH,
    ASK_FREE_MEMORY,
    ASK_RANGE,
    ASK_ATTRIBUTES,
    SET_ATTRIBUTE,
    ASK_BACKING,
    ASK_POOL_USE,
    CREATE_POOL,
    ATTACH_MEMORY,
    ADD_GRAPH_NODE,
    EXPORT_MEMORY,
    EXPORT_BACKING, // Memory is shared with another process, or with a network card.
    SET_PEER_ACCESS,
    SET_POOL_ACCESS,
    LOAD_MODULE, // Or a library.
    FIND_MODULE, // The call shows which module a library has become in this context.
    FIND_KERNEL,
    CONFIGURE_KERNEL,
    UNLOAD_MODULE,
    ACTION_COUNT
};

enum __attribute__((packed)) memory_kind {
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_POOL,
    MEMORY_REGISTERED,
    MEMORY_MAPPED,
    MEMORY_IMPORTED,
    MEMORY_HOST_POOL, // From a pool of host or managed memory. A request says MEMORY_POOL.
};

// Where the call says that an operand lives.
enum space { SPACE_NONE, SPACE_ANY, SPACE_HOST, SPACE_DEVICE, SPACE_SYMBOL, SPACE_ARRAY };

struct operand {
    enum space space;
    uintptr_t address;
    size_t offset; // Into a symbol.
    size_t pitch;  // Bytes from one row to the next.
    size_t rows;   // Rows from one slice to the next.
};

// `depth` slices of `height` rows of `width` bytes. A set has no `from`.
struct transfer {
    struct operand to, from;
    size_t width, height, depth;
    bool source_out_of_order; // The source need not be read in stream order: it may be read during the call.
    int byte_value;           // As the program gave it to a call that keeps only the low byte.
};

// Calls that keep their operands in the program's memory, where they may be unreadable.
enum transfer_form { IN_PLACE, FORM_2D, FORM_3D, FORM_BATCH, FORM_3D_BATCH };

struct transfer_request {
    struct transfer only;
    enum transfer_form form;
    const void *description;
    const CUdeviceptr *sources;
    const size_t *sizes;
    size_t batch;
    const CUmemcpyAttributes *attributes; // Each holds from the copy that `attribute_starts` names.
    const size_t *attribute_starts;
    size_t attribute_count;
    int size_argument; // The position of the byte count, where the call has just one.
};

struct shape {
    dim3 grid, block, cluster;
    size_t shared_bytes;
};

struct launch_request {
    CUfunction function; // Known to the driver layer only.
    struct shape shape;
    const CUlaunchConfig *config; // Holds the shape and the stream, in the calls that take one.
    void **arguments;
    void **extra;
    // The wrapper's own parameters, through which another kernel can be forwarded. `extra` may be NULL.
    struct {
        CUfunction *function;
        void ***arguments, ***extra;
    } forwarded;
    CUlaunchAttribute *attributes; // From `config`, once they are known to be readable.
    unsigned attribute_count;
    bool cooperative;
};

struct memory_request {
    enum memory_kind kind;
    void *out;
    uintptr_t address;
    size_t size;
    size_t *size_out; // A pitch, or the size of a range.
    size_t rows;
    unsigned element_size;
    unsigned flags;
    CUmemoryPool pool;
    const CUmemPoolProps *pool_properties;
    const CUmemAccessDesc *accesses; // `size` of them.
    const char *name;
    CUipcMemHandle *shared_handle;
};

struct attribute_request {
    uintptr_t address;
    unsigned count;
    const CUpointer_attribute *names;
    void *const *values;
};

struct graph_request {
    CUgraphExec executable;
    CUgraphExec *out;
    CUgraph graph;
    CUgraph *captured;
    CUgraphNode node;
    CUgraphNode *node_out;
    const CUDA_KERNEL_NODE_PARAMS *kernel;
    const CUgraphNodeParams *any;
    const CUDA_MEMCPY3D *copy;
    const CUDA_MEMSET_NODE_PARAMS *set;
    const unsigned *enabled;
};

struct context_request {
    CUcontext context; // NULL for the device's primary context, or for the current one.
    CUdevice device;
    bool enable;
    CUgreenCtx green;
    bool may_survive; // The call gives up one use of the context, which need not be the last.
};

struct module_request {
    const void *out;
    const void *image;
    const char *path;
    const CUlibraryOption *options;
    void *const *option_values;
    unsigned option_count;
    void *handle;
    CUkernel kernel;
    bool is_library;  // It outlives contexts.
    const char *name; // A kernel's.
};

struct request {
    enum action action;
    bool probe;    // Programs make this call to ask a question, and failure is an answer.
    bool blocking; // Success tells the program that earlier work has finished.
    union {
        struct memory_request memory;
        struct transfer_request transfer;
        struct launch_request launch;
        struct attribute_request attributes;
        struct graph_request graph;
        struct context_request context;
        struct module_request module;
    };
};

static inline bool action_is_work(enum action action) {
    return action == ALLOCATE || action == TRANSFER || action == LAUNCH || action == LAUNCH_GRAPH;
}
