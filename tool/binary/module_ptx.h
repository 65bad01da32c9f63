// Finds the PTX from which the code that a GPU runs was compiled. PTX for another architecture will not do:
// it took other __CUDA_ARCH__ branches. Any bytes are safe to pass.
#pragma once

#include "common/instrument_wire.h"
#include "tool/binary/fatbin.h"

#include <gelf.h>

// The PTX of one source file. After -rdc a module has several.
struct ptx_unit {
    size_t first_line;   // Among the lines of the whole text, from 1.
    const char *section; // The section of the cubin that held it, or NULL.
};

struct module_ptx {
    char *text; // Ends in a NUL. NULL if there is no such PTX.
    size_t length, line_count;
    bool damaged;
    struct ptx_unit *units;
    size_t unit_count;
    // The code that runs; or, where the driver compiles the PTX, the same kernels for another GPU; or NULL.
    Elf *cubin;
    bool cubin_runs;
    char *cubin_bytes;
    size_t cubin_size;
};

// `image` is a cubin, PTX, or a fatbin followed by the parts that -rdc linked into it.
void module_ptx_open(struct module_ptx *module, const char *image, size_t size, unsigned gpu_sm);
// Only the cubin that such a GPU runs, if there is one, which is much less work.
void module_ptx_open_cubin(struct module_ptx *module, const char *image, size_t size, unsigned gpu_sm);
void module_ptx_close(struct module_ptx *module);

// If the PTX line starts a function, its name, which is `length` bytes long. Otherwise NULL.
const char *ptx_line_function(const char *line, bool kernels_only, size_t *length);

static inline const char *ptx_next_line(const char *line) {
    line = strchrnul(line, '\n');
    return *line ? line + 1 : line;
}

// Just past `directive`, if the line starts with it. Otherwise NULL.
const char *ptx_line_directive(const char *line, const char *directive);
