// Adds checks to a kernel's PTX: text in, text out. common/instrumentation.h says how to launch the result.
// Everything here is safe to call from several threads at once, also on one module.
#pragma once

#include "common/instrumentation.h"
#include "common/ptx_facts.h"

enum { PTX_MAX_BYTES = 256 << 20 };

// Splits PTX into functions and variables, once for all its kernels. The units of an -rdc program may be
// given one after another. `text` needs no NUL and must outlive the module. Never NULL: if the text is
// damaged or too long, each kernel is refused with that reason.
struct ptx_module *ptx_module_open(const char *text, size_t length);
void ptx_module_close(struct ptx_module *module);

// The max_registers for the copy of a kernel with so many registers. It fits every block that the original
// does, and above 64 as many blocks at once. Below that, the spills cost more than the lost blocks.
static inline unsigned ptx_register_limit(unsigned registers) {
    static const unsigned steps[] = {64, 72, 80, 96, 128, 168};
    FOR_EACH_ITEM (step, steps)
        if (registers <= *step) return *step;
    return 0;
}

struct ptx_options {
    unsigned checks; // enum kernel_check
    // For each thread, so that the copy fits wherever the original does. 0 for no limit.
    unsigned max_registers;
};

struct ptx_rewrite {
    // A module with the one kernel, under its own name; or NULL, and `reason` says why not. Its line table
    // gives lines of the input text, as file 1.
    char *text;
    size_t length;
    char reason[PTX_REASON_BYTES]; // Such as "it calls a function through a pointer".

    // These are filled in even where there is no text, if facts.known.
    struct ptx_facts facts;
    struct ptx_root *roots; // The given ones come first.
    size_t root_count, given_root_count;
    size_t parameter_count; // The original's.

    struct ptx_site *sites;
    size_t site_count;
    bool looks_up_blocks; // It searches the table of blocks in a correct run too.
};

// The result does not refer to the module. Release it whether or not it has text.
struct ptx_rewrite ptx_rewrite(const struct ptx_module *module, const char *kernel,
                               struct ptx_options options);
void ptx_rewrite_release(struct ptx_rewrite *rewrite);
