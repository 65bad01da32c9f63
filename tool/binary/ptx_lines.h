// The source line of each line of a module's PTX. PTX from a fatbin says it in `.loc` directives. PTX from a
// cubin has blank lines in their place, so there the cubin's two line tables are joined by address.
#pragma once

#include "tool/binary/module_ptx.h"

struct source_frame {
    const char *path;
    const char *function; // Mangled, or "".
    unsigned line;
};

// The module must outlive the result, which several threads may read at once.
struct ptx_lines *ptx_lines_open(const struct module_ptx *module);
void ptx_lines_close(struct ptx_lines *lines);

// The frames in the user's own source, innermost first, or else the innermost frame alone. Returns how many.
size_t ptx_lines_frames(const struct ptx_lines *lines, size_t ptx_line, struct source_frame *frames,
                        size_t capacity);
