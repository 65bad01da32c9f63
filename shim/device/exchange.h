// What the host and the kernel of exchange.cu exchange.
#pragma once

#include "device/patterns.h"

enum { EXCHANGE_THREADS = 256 };

// Copies, then zeroes, and puts the GPU's clock in the completion as TASK_CLOCK does. Addresses and sizes are
// multiples of 8.
struct exchange_job {
    struct completion *completion;
    uint64_t from, to, copied_bytes;
    uint64_t zeroed, zeroed_bytes;
};
