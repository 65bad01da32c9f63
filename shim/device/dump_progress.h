// Follows a dump while the driver collects it, which takes seconds if many warps are resident. The driver's
// debugger library prints its progress, with the exception as soon as it meets it, and we take that text.
// Thread-safe.
#pragma once

#include "common/early_dump.h"

#include <stdio.h>

// These stand in for getenv() and `stderr` in that library.
char *dump_progress_getenv(const char *name);
FILE **dump_progress_stream(void);

struct dump_progress {
    uint64_t began_at, latest_at; // 0 before the first line.
    unsigned full_sms;            // How many of the SMs so far had warps to read.
    struct early_dump fault;      // All 0 until the exception is known.
};
struct dump_progress dump_progress(void);
void dump_progress_forget(void);
