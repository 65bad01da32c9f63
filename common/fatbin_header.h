// The start of a fatbin, the container in which nvcc stores a source file's device code.
#pragma once

#include <stdint.h>

#define FATBIN_MAGIC 0xba55ed50U

// NVIDIA does not document this. It is what nvcc 13 writes.
struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; // Of the entries that follow.
};
