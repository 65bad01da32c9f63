// Reads the driver's GPU core dump: an ELF file whose sections are tables of SMs, blocks, warps and
// lanes, and the loaded cubins. It also reads a struct early_dump.
#pragma once

#include "common/wire.h"

// Sets `site->readable` to false if the file holds no fault. Any bytes are safe to pass.
void dump_read(int file, struct fault_site *site);
