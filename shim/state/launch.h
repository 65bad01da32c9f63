// One launch: its kernel, shape and arguments, and the allocations that those point into.
#pragma once

#include "api/transfer.h"
#include "state/allocations.h"
#include "state/grid_count.h"
#include "state/kernels.h"
#include "state/operator_name.h"
#include "state/order.h"

enum { MOST_REFERENCES = 32, MOST_PROBES = 8 };

// A kernel's changes are seen through small windows, spread evenly from a block's first byte to its last.
enum { CHANGE_WINDOWS = 32, CHANGE_WINDOW_BYTES = 64 };

// What a launch is proved to have done to a block. Probes fill it in as the launch finishes.
struct block_footprint {
    // From the lowest to the highest byte of its plain accesses. Both ends were really touched, and
    // the bytes between them may not have been. Empty if there were none, or if that is not known.
    struct range read, written;
    uint32_t changed_windows; // A bit for each of change_windows() whose bytes differed afterwards.
    bool other_writers;       // Work in another stream may have made those changes. Under LOCK_ORDER.
};

// A word among the arguments that points into an allocation.
struct reference {
    uintptr_t address;
    struct range block;
    uint64_t allocation;
    uint32_t parameter;
    enum memory_kind kind;
    bool freed;
    bool certain; // It is a pointer. Any other word may only look like one.
    bool read_only;
    // Copied from the allocation, to spare later steps a look-up when they have nothing to do.
    bool is_piece, is_tensor, has_canary, written, seen_by_vendor, holds_pointers;
    bool partly_filled;   // Or not at all: only copies and sets have written it, and not to its end.
    bool used_by_capture; // It is a tensor that the latest stream capture is known to use.
    struct block_footprint footprint;
};

// Memory that an instrumented launch reaches with no argument: its module's variables, which are known before
// it runs, and then the blocks behind the pointers that it has loaded.
struct other_memory {
    bool loads_pointers, writes_through_them;
    size_t variable_count, count, capacity;
    struct named_reference {
        struct reference reference;
        char name[48]; // Of a variable. Safe to print.
    } each[];
};

// A variable's allocation number.
enum { NO_ALLOCATION };

// When our own kernels may follow a launch in its stream.
enum follow {
    FOLLOW_AT_ONCE,
    FOLLOW_LATER, // Just before the stream's next kernel, or once the program has waited.
    FOLLOW_NEVER,
};

enum __attribute__((packed)) marker_kind {
    NO_MARKER,
    MARKER_KERNEL,
    MARKER_WRITE,
    MARKER_IN_LAUNCH, // The next kernel's marking copy does it.
};

// How one launch is to be run. launch/plan.c makes it, with the probes.
struct plan {
    bool wait;                     // The host waits for the kernel before the launch returns.
    bool wait_is_invisible;        // The program could not notice if the host were held.
    bool behind_blocker;           // Some earlier launch that may still be running may block.
    bool is_alone;                 // No earlier launch may still be running.
    bool may_precede;              // Our own kernels may go before it in its stream.
    enum marker_kind marker_first; // One does, to close the batch that is open there.
    enum follow follow;
    bool may_block;           // It may not end until the host or another stream has done something.
    bool learns_footprint;    // Some probe will fill in its references' footprints.
    uint8_t probes;           // A bit for each row of probes/probes.def that runs.
    uint8_t probes_after;     // Those of them that have work to queue after the kernel.
    struct kernel_copy *copy; // From instrument_choose(), until its probe takes it.
    bool checks_graph;
    // What is forwarded in place of the program's kernel and arguments, or NULL.
    CUfunction function;
    void **arguments;
};

// Shared by counting. What it says of the program's call does not change once it has been forwarded.
struct launch {
    _Atomic int holders;
    unsigned size_class;
    uint64_t number;       // 0 for a node of a graph.
    struct kernel *kernel; // NULL for a graph, for a copy in one, or if the driver does not know it.
    const char *label;     // What to call it without a kernel.
    struct operator_name made_by;
    const struct index_check *index_check; // Of that operator, or NULL. Valid only until it is forwarded.
    struct copied_indices *copied_indices; // See probes/indices.h.
    bool from_nvidia;                      // It is the work of one of NVIDIA's libraries.
    bool repeated;                         // Its line has launched this kernel several times already.
    bool skips_arguments;                  // It is a repeat of a library's, whose arguments are not read.
    bool paused;                           // The program had paused checking.
    bool cooperative;
    bool arguments_are_whole; // The call gave every one of them.
    CUgraphExec graph;
    struct graph_order *graph_order; // On a graph's first checked launch, until it has finished.
    struct shape shape;
    CUstream stream;
    struct context *context;
    const struct stack *_Atomic stack;
    size_t reference_count;
    struct reference *references;
    struct other_memory *other_memory; // From malloc, or NULL.
    size_t argument_bytes;
    unsigned char *arguments; // Laid out as the kernel's parameters say.
    size_t attribute_count;
    CUlaunchAttribute *attributes;

    struct stamp stamp; // Its place in the happens-before record. The tick is 0 if it has none.
    struct grid_count grids;
    // If it faulted: a finding from inside it gave the cause, or else words for the access, or NULL.
    bool fault_is_explained;
    const char *faulting_access;
    const struct fault_site *faulting_site; // Where that access is in the program, or NULL.
    struct plan plan;
    struct carried_marker *carried_marker; // launch/markers.c's, while the launch is being forwarded.
    void *probe_states[MOST_PROBES];
    struct launch *next_late;    // See `first_late` in launch/pending.h.
    _Atomic bool in_after_steps; // A thread is running its probes' after() steps, so none may finish it yet.
    _Atomic bool finished;       // It has ended, or its context has, and its probes have given their results.

    // launch/pending.c's, until then.
    struct pending_state {
        struct pending_queue *queue; // NULL unless it may be running.
        struct launch *next, *next_marked;
        struct device_job *marker; // Done once the launch is.
        uint64_t position;
        uint64_t since; // When its batch began.
        bool ran;
    } pending;
};

// Each returns NULL if memory ran out. `kernel` may be NULL.
struct launch *launch_of_kernel(struct kernel *kernel, const struct launch_request *request,
                                bool with_arguments);
struct launch *launch_of_transfer(const struct transfer *transfer);
struct launch *launch_of_references(const char *label, const struct reference *references, size_t count);

// Both accept NULL.
struct launch *launch_hold(struct launch *launch);
void launch_release(struct launch *launch);

// The argument's bytes as an integer, sign-extended if its type is signed. 0 if it has over 8.
uint64_t launch_argument(const struct launch *launch, size_t parameter);

// Fills `list` with a pointer to each argument and then `added`, as a copy of the kernel takes them.
void launch_list_arguments(const struct launch *launch, void **list, void *added);

// The offsets among `bytes` of arguments at which a parameter can hold a pointer.
#define FOR_EACH_WORD(at, parameter, bytes)                                                                  \
    for (size_t at = round_up((parameter)->offset, sizeof(void *)),                                          \
                end_of_words = smaller((parameter)->offset + (parameter)->size, bytes);                      \
         (at) + sizeof(void *) <= end_of_words; (at) += sizeof(void *))

// The reference that is the whole of this argument, or NULL.
const struct reference *launch_reference(const struct launch *launch, size_t parameter);

// Its arguments' references, and then its variables'. NULL after the last.
struct reference *launch_known_reference(const struct launch *launch, size_t index);
// NULL unless `reference` is one of the variables'.
const char *reference_variable(const struct reference *reference);

bool launch_has_integer(const struct launch *launch, uint64_t value);
uint64_t launch_threads(const struct launch *launch);
uint64_t dim3_volume(dim3 size);
uint64_t shape_hash(const struct shape *shape);

// The filters let it be logged, waited for and scanned.
bool launch_is_selected(const struct launch *launch);
bool launch_is_in_range(const struct launch *launch); // The same, whatever its kernel is called.

// It is one of NVIDIA's kernels, or of PyTorch's own.
bool launch_is_from_library(const struct launch *launch);
// So, or from a wheel: there is no point in advice on how to build it.
bool launch_is_prebuilt(const struct launch *launch);
bool launch_is_collective(const struct launch *launch);
// Its kernel is written to exchange flags with the host while it runs.
bool launch_talks_to_host(const struct launch *launch);

// It may start before the kernel ahead of it has ended, unless another comes between them.
bool launch_is_dependent(const struct launch *launch);

// NULL if it was not launched with this attribute.
const CUlaunchAttributeValue *launch_attribute(const struct launch *launch, CUlaunchAttributeID id);

// The type of the parameter that holds the reference. All zeros if that is not known.
struct parameter_type reference_type(const struct launch *launch, const struct reference *reference);

// Fills `windows`, which do not overlap, and returns how many the block has.
size_t change_windows(struct range block, struct range *windows);
