// __device__ and __constant__ variables. Host code that names one gets the address of a shadow
// in host memory, which cudart uses only as a key.
#pragma once

#include "common/range_map.h"

struct symbol {
    struct range shadow;
    char name[48];
};

void symbols_add(struct range shadow, const char *name);
bool symbols_find(uintptr_t address, struct symbol *found);
size_t symbols_total_size(void);
