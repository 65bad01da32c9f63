// Names and lines in a cubin that the driver has relocated.
#pragma once

#include "common/wire.h"

// Fills in whatever this cubin knows of `site`: the kernel whose code holds `kernel_pc`, and the
// function and line of the first of `pcs` that is in the user's own source.
void cubin_describe(const char *image, size_t size, const uint64_t *pcs, size_t count, uint64_t kernel_pc,
                    struct fault_site *site);
