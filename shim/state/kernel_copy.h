// An instrumented copy of a kernel: what a worker said of it, and what it has become in the driver.
#pragma once

#include "api/cuda_types.h"
#include "common/instrument_wire.h"
#include "common/range_map.h"

// Shared by counting.
struct kernel_copy {
    _Atomic int holders;
    struct copy_variant variant;
    struct copy_reply reply;
    const struct copy_root *roots;
    const struct copy_site *sites;
    const struct copy_place *places;
    const char *strings; // The kernel's name comes first.

    // Set under LOCK_COPY_LOADS, and `loaded` last. A copy that could not be loaded has no function.
    char *cubin; // Until then.
    CUmodule module;
    CUfunction function;
    struct range *variables; // The original's, by root.
    _Atomic bool loaded;

    struct kernel_copy *next;
};

// The next reply on a worker's socket. NULL at the end, or if the reply makes no sense.
struct kernel_copy *copy_receive(int socket, struct copy_variant variant);
// Stands for a reply that never came. NULL if memory ran out.
struct kernel_copy *copy_missing(const char *kernel, struct copy_variant variant);

// Both accept NULL.
struct kernel_copy *copy_hold(struct kernel_copy *copy);
void copy_release(struct kernel_copy *copy);

static inline const char *copy_string(const struct kernel_copy *copy, uint32_t offset) {
    return copy->strings + offset;
}

// The root that a record's origin names, or NULL.
static inline const struct copy_root *copy_root_of(const struct kernel_copy *copy, uint32_t origin) {
    return origin < copy->reply.root_count ? &copy->roots[origin] : NULL;
}

// Equal for the records of one source line. Without line information, each pointer counts as a line.
uint64_t copy_line_identity(const struct kernel_copy *copy, const struct violation *record);
