// Puts together the module that holds the instrumented copy of a kernel.
#pragma once

#include "tool/ptx/provenance.h"

// Fills in the text and the sites of `rewrite`, or returns why it cannot. The sites are in the kernel's pool.
const char *write_module(const struct origins *origins, struct ptx_options options,
                         struct ptx_rewrite *rewrite);
