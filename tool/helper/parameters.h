// A kernel's parameters, for a driver that does not describe them. Any bytes are safe to pass.
#pragma once

#include "common/wire.h"

// `image` is as for module_ptx_open().
void parameters_read(const char *image, size_t size, unsigned gpu_sm, const char *kernel,
                     struct parameter_layout *layout);
