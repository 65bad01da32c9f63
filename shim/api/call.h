// One intercepted call, from its wrapper's entry to its return.
#pragma once

#include "api/request.h"
#include "base/stack.h"

enum layer {
    LAYER_RUNTIME,
    LAYER_DRIVER,
    LAYER_CUBLAS,
    LAYER_CUBLASLT,
    LAYER_CUFFT,
    LAYER_CURAND,
    LAYER_CUSPARSE,
    LAYER_CUSOLVER,
    LAYER_CUDNN,
    LAYER_NCCL,
    LAYER_MPI,
    LAYER_COUNT
};

enum call_id {
#define ROW(layer, symbol, ...) CALL_##symbol,
#include "api/rows.h"
#define OTHER_CALL(layer, symbol, ...) CALL_##symbol,
#include "other_calls.def"
#undef OTHER_CALL
    CALL_COUNT
};

// A capital is a pointer through which the call hands out a handle of that kind.
enum value_type {
    VALUE_POINTER = 'p',
    VALUE_INT = 'i',
    VALUE_LONG = 'l',
    VALUE_SIZE = 'u',
    VALUE_DIM3 = 'd',

    VALUE_OPAQUE = '?',
    VALUE_STREAM = 's',
    VALUE_EVENT = 'e',
    VALUE_ARRAY = 'a',
    VALUE_GRAPH = 'g',
};

struct argument {
    const char *name; // NULL for calls without a row.
    char type;
    unsigned char size;
    const void *value;
};

struct call_info {
    const char *symbol;
    enum layer layer;
    bool per_thread; // Stream 0 means the calling thread's stream.
    bool has_row;
};

struct context;
struct known_site;
struct launch;

struct call {
    const struct call_info *info;
    struct request request;
    const struct argument *arguments;
    size_t argument_count;
    const uintptr_t *return_slot;

    struct call *outer; // The runtime call that is making this driver call.
    CUstream stream;    // Never 0: the default stream is named as legacy or per-thread.
    bool names_stream;
    bool plain; // It needs no checks, so only its failure or its inner calls matter.
    struct context *context;
    bool captured;   // Its stream is capturing, so it adds a node to a graph and runs nothing.
    bool for_tensor; // With tensors=1, a framework is allocating or freeing device memory.
    bool recorded;   // A hook has done something before the call that its partner must finish or undo.
    bool forwarding; // The real CUDA is at work on it.
    bool answered;   // `status` is final, so the call is not forwarded (again).
    int status;
    const struct known_site *known_site; // For a launch that takes the fast path.
    uint64_t pending_before;             // For a blocking call: the position of the last launch before it.
    uint64_t began;                      // These two are set only when calls are timed.
    struct stopwatch *stopwatch;

    // The rest is kept on the outermost call only.
    const struct stack *stack;
    enum action deepest_action; // Its own, or else that of a driver call that it made.
    bool has_brief_stack;
    struct finding_node *findings; // What the rules have found, and the hooks have yet to report.
    bool judged;                   // The rules have seen its arguments.
    bool reported;                 // A finding already explains its failure.
    bool printed;                  // That finding was new, so it can take a postscript.
    bool folded;                   // Its failure follows from an earlier finding.
    struct launch *launch;
    const char *reason; // From the driver's log, or NULL.
};

// A short string, returned by value for use within one expression.
struct call_name {
    char text[64];
};

// The innermost call that this thread is in, or NULL.
extern PER_THREAD struct call *current_call;

struct call *call_outermost(struct call *call);

// The name that the program wrote: that of the outermost call, without "_v2" or "_ptsz".
struct call_name call_name(struct call *call);

struct call_name call_name_of(const struct call_info *info);

// Where the program made the outermost call. Captured on first use.
const struct stack *call_stack(struct call *call);

// The first argument of this type, or 0.
uintptr_t call_handle(const struct call *call, enum value_type type);

// Takes `stream` from the call's arguments. It is inlined into each wrapper, where their types are constants.
__attribute__((always_inline)) static inline void
call_find_stream(struct call *call, const struct argument *arguments, size_t count) {
#pragma GCC unroll 24
    for (size_t i = count; i > 0; i--) {
        if (arguments[i - 1].type != VALUE_STREAM) continue;
        call->stream = (CUstream)load_word(arguments[i - 1].value);
        call->names_stream = true;
    }
}

// For a launch that keeps its stream, shape and attributes in a CUlaunchConfig.
void call_read_launch_config(struct call *call);

static inline uintptr_t call_return_address(const struct call *call) { return *call->return_slot; }

// Settles the call's result, in place of the real CUDA.
static inline void call_answer(struct call *call, CUresult status) {
    call->answered = true;
    call->status = (int)status;
}

static inline bool value_is_handle(char type) {
    return type == VALUE_STREAM || type == VALUE_EVENT || type == VALUE_ARRAY || type == VALUE_GRAPH;
}
static inline bool value_is_handle_out(char type) { return value_is_handle((char)(type - 'A' + 'a')); }
