// How ptxas built a cubin, so that a copy of a kernel can be built alike.
#pragma once

#include "common/wire.h"

#include <gelf.h>

// Adds those of its options that change results or what a thread sees of memory, each after a space.
void cubin_add_options(struct text *options, Elf *cubin);

// The registers that each thread of this kernel uses, or 0 if the cubin does not say.
unsigned cubin_registers(Elf *cubin, const char *kernel);

// Not known if the cubin lacks this kernel.
void cubin_parameters(Elf *cubin, const char *kernel, struct parameter_layout *layout);
