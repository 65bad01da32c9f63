// What the library knows of a fault while the driver is still collecting its dump. It goes to the helper as a
// file, in which each cubin follows as its size in 64 bits and then its bytes.
#pragma once

#include <stdint.h>

enum { EARLY_DUMP_MAGIC = 0x4c524145, MOST_FAULT_PCS = 17, INSTRUCTION_BYTES = 16 };
enum { ASSERT_EXCEPTION = 12 };

struct early_dump {
    uint32_t magic;
    uint32_t exception; // As numbered in cudadebugger.h.
    uint64_t pc_count;
    uint64_t pcs[MOST_FAULT_PCS]; // The faulting instruction, then the calls that led to it.
};
