// One launch: its kernel, shape and arguments, and the allocations that those point into.
#pragma once

#include "api/transfer.h"
#include "state/allocations.h"
#include "state/kernels.h"

enum { MOST_REFERENCES = 32 };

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
    bool is_piece, has_canary, written, seen_by_vendor;
    bool partly_filled; // Or not at all: only copies and sets have written it, and not to its end.
};

// Shared by counting. It does not change once it has been forwarded.
struct launch {
    _Atomic int holders;
    unsigned size_class;
    uint64_t number;       // 0 for a node of a graph.
    struct kernel *kernel; // NULL for a graph, for a copy in one, or if the driver does not know it.
    const char *label;     // What to call it without a kernel.
    bool from_nvidia;      // It is the work of one of NVIDIA's libraries.
    bool routine;          // Its line has made several already, so it can be followed more loosely.
    bool paused;           // The program had paused checking.
    CUgraphExec graph;
    struct shape shape;
    CUstream stream;
    struct context *context;
    const struct stack *_Atomic stack;
    size_t reference_count;
    struct reference *references;
    size_t argument_bytes;
    unsigned char *arguments; // Laid out as the kernel's parameters say.
};

// Each returns NULL if memory ran out. With `skim_framework`, one of PyTorch's own kernels gets no
// references.
struct launch *launch_of_kernel(const struct launch_request *request, bool skim_framework);
struct launch *launch_of_transfer(const struct transfer *transfer);
struct launch *launch_of_references(const char *label, const struct reference *references, size_t count);

// Both accept NULL.
struct launch *launch_hold(struct launch *launch);
void launch_release(struct launch *launch);

// The argument's bytes as an integer, sign-extended if its type is signed. 0 if it has over 8.
uint64_t launch_argument(const struct launch *launch, size_t parameter);

// The offsets among `bytes` of arguments at which a parameter can hold a pointer.
#define FOR_EACH_WORD(at, parameter, bytes)                                                                  \
    for (size_t at = round_up((parameter)->offset, sizeof(void *)),                                          \
                end_of_words = smaller((parameter)->offset + (parameter)->size, bytes);                      \
         (at) + sizeof(void *) <= end_of_words; (at) += sizeof(void *))

// The reference that is the whole of this argument, or NULL.
const struct reference *launch_reference(const struct launch *launch, size_t parameter);

bool launch_has_integer(const struct launch *launch, uint64_t value);
uint64_t launch_threads(const struct launch *launch);
uint64_t dim3_volume(dim3 size);

// The filters let it be logged, waited for and scanned.
bool launch_is_selected(const struct launch *launch);

// It is one of NVIDIA's kernels, or of PyTorch's own.
bool launch_is_librarys(const struct launch *launch);
// It may not end until the host has done something after the launch.
bool launch_may_await_host(const struct launch *launch);
bool launch_is_collective(const struct launch *launch);
