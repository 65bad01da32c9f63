// What the library and a worker say to each other. A worker is the cudaguard program, started for one
// request: it finds a module's PTX, adds the checks, compiles each kernel, and ends.
#pragma once

#include "common/common.h"
#include "common/instrumentation.h"
#include "common/ptx_facts.h"

#include <limits.h>

#define INSTRUMENT_COMMAND "instrument-module"
#define MAX_IMAGE_BYTES (512 * MIB)

// Where a cubin that was built with -lineinfo or -G keeps its own PTX.
#define PTX_SECTION ".nv_debug_ptx_txt"

// Why a kernel, or one launch of it, is not checked inside.
enum unchecked_reason {
    UNCHECKED_NOT,
    // A worker gives these.
    UNCHECKED_NO_PTX,
    UNCHECKED_DAMAGED,
    UNCHECKED_REFUSED, // By the rewriter or the compiler, which says why.
    UNCHECKED_NO_COMPILER,
    // The library gives these.
    UNCHECKED_LIBRARY,
    UNCHECKED_IMAGE_UNSEEN,
    UNCHECKED_NO_WORKER,
    // The rest concern one launch only.
    UNCHECKED_DOES_NOT_FIT,
    UNCHECKED_NO_MEMORY,
    UNCHECKED_BUSY,
    UNCHECKED_COMPILING,
    UNCHECKED_BUDGET,
    UNCHECKED_GRAPH,
    UNCHECKED_FILTERED,
    UNCHECKED_DEBUGGER,
    UNCHECKED_FAILED,
    UNCHECKED_REASON_COUNT
};

// What makes one copy of a kernel differ from another.
struct copy_variant {
    uint32_t sm;            // The GPU's: 90 for compute capability 9.0.
    uint32_t checks;        // enum kernel_check
    uint32_t max_registers; // 0 leaves it to the worker.
};

// The kernel's name follows, and then the image: a cubin, PTX, or a fatbin followed by its -rdc parts.
// With no image, the name is the path of a program. Its first kernels then go to the cache, with no reply.
struct copy_request {
    struct copy_variant variant;
    uint32_t driver_cuda; // As 1300 for 13.0.
    uint32_t most_others; // After the named kernel, answer for up to this many others.
    uint64_t name_bytes, image_bytes;
    char cache_folder[PATH_MAX];     // Or "" for no cache.
    char library_path[8 * PATH_MAX]; // The program's LD_LIBRARY_PATH, by which it found the driver.
};

// A line of device source, and the line that it was inlined into. Strings are offsets into the reply's.
struct copy_place {
    uint32_t path, function, line;
    uint32_t caller; // Index 0 is no place.
};

struct copy_root {
    struct ptx_root root; // Without its name.
    uint32_t symbol, readable_name;
};

struct copy_site {
    struct ptx_site access;
    uint32_t place;
};

// One for each kernel, in any order. Then come its roots, sites, places,
// strings and cubin. The strings begin with the kernel's name.
struct copy_reply {
    enum unchecked_reason unchecked; // If set, there is no cubin.
    char detail[PTX_REASON_BYTES];
    struct ptx_facts facts;
    bool looks_up_blocks;
    uint64_t parameter_count, given_root_count;
    uint64_t root_count, site_count, place_count, string_bytes, cubin_bytes;
};
