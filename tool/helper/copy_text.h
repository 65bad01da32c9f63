// The last changes to an instrumented kernel's PTX before it is compiled.
#pragma once

#include "tool/binary/ptx_lines.h"

// Makes its line table name source lines, so that a fault in the copy is placed as one in the original is.
// Lowers its PTX version to one that a driver for `driver_cuda` reads. The caller frees the result.
char *copy_text_finish(const char *ptx, const struct ptx_lines *lines, unsigned driver_cuda);
