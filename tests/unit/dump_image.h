// Builds a small GPU core dump in memory.
#pragma once

#include "elf_image.h"

enum { KERNEL = 0x1000, CALLEE = 0x1100, OTHER_KERNEL = 0x2000, LOCAL_STORE = 0x50 };
enum { ILLEGAL_ADDRESS = 14 };

struct fault {
    uint32_t sm_exception, lane_exception, pc, active_lanes;
    bool at_trap, warp_exited;
};

void dump_image_build(struct elf_image *dump, struct fault fault);
