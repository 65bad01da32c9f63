// What the host and the kernels of patterns.cu exchange.
#pragma once

#include <stdint.h>

enum { MOST_RANGES = 32, PATTERN_THREADS = 256 };

// TASK_CLOCK puts the GPU's nanoseconds in a completion's `first` and `last`, low half first.
enum pattern_task { TASK_FILL, TASK_CHECK, TASK_HASH, TASK_COPY, TASK_CLOCK };

// Device bytes that should hold a repeating pattern.
struct pattern_range {
    uint64_t address;
    uint32_t length;
    uint32_t pattern; // Repeats on every 4-byte boundary.
};

// Lives in host memory. The host clears it, and the kernel sets `done` last.
struct completion {
    uint32_t done;
    uint32_t changed;     // The hash, or how many bytes differ from the pattern,
    uint32_t first, last; // and the offsets of the outermost ones.
};

struct pattern_job {
    struct completion *completions;
    uint64_t copy_to; // For TASK_COPY, which takes one range.
    uint32_t task;
    struct pattern_range ranges[MOST_RANGES];
};
