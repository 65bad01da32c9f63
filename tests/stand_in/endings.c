// What the driver does as a process ends, or as a kernel faults, at a moment that the test chooses.
#include "endings.h"

#include "stand_in.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char dump_path[256];

// Only with $STAND_IN_DUMPS, since no fault here writes a dump by itself.
// NOLINTNEXTLINE(readability-non-const-parameter): the prototype is CUDA's.
CUresult cuCoredumpSetAttributeGlobal(CUcoredumpSettings attrib, void *value, size_t *size) {
    if (!getenv("STAND_IN_DUMPS")) return CUDA_ERROR_NOT_SUPPORTED;
    // The flags came with CUDA 12.5, and the sixth of them with 12.6.
    if (attrib == CU_COREDUMP_GENERATION_FLAGS &&
        (STAND_IN_CUDA < 12050 || *(unsigned *)value >> (STAND_IN_CUDA < 12060 ? 5 : 6)))
        return CUDA_ERROR_INVALID_VALUE;
    if (attrib == CU_COREDUMP_FILE)
        (void)snprintf(dump_path, sizeof dump_path, "%.*s", (int)*size, (char *)value);
    return CUDA_SUCCESS;
}

void stand_in_begin_dump(void) {
    int file = open(dump_path, O_WRONLY);
    if (file < 0 || write(file, "\177ELF", 4) != 4) abort();
    close(file);
}

static _Atomic uint64_t stalled_until;

void stand_in_stall(unsigned milliseconds) { stalled_until = clock_now() + milliseconds * MILLISECOND; }

bool devices_are_stalled(void) { return stalled_until && clock_now() < stalled_until; }

_Atomic unsigned launch_count;

unsigned stand_in_launches(void) { return launch_count; }

void stand_in_shut_down(void) { current_context()->fault = CUDA_ERROR_DEINITIALIZED; }
