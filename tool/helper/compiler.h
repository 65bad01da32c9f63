// Turns PTX into a cubin with the driver's compiler, in a process of its own. Thread-safe.
#pragma once

#include "common/common.h"

enum compiler_status { COMPILER_SUCCEEDED, COMPILER_FAILED, COMPILER_MISSING };

struct compilation {
    enum compiler_status status;
    char *bytes; // The cubin, or else the compiler's message. A NUL follows. The caller frees them.
    size_t size;
};

// `options` are ptxas's, with spaces between. `library_path` is where to look for the driver first.
struct compilation compiler_run(const char *ptx, const char *options, const char *library_path);
