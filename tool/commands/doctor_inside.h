// Doctor's account of which kernels can be checked inside.
#pragma once

#include <gelf.h>

// `gpu_sm` is 0 if there is no GPU. Each module is then judged for the newest one that it was built for.
void show_checks_inside(Elf *elf, unsigned gpu_sm);
