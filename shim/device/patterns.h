// What the host and the kernels of patterns.cu exchange.
#pragma once

#include <stdint.h>

enum { MOST_RANGES = 32, PATTERN_THREADS = 256 };

enum pattern_task {
    TASK_FILL,
    TASK_CHECK,
    TASK_CHECK_AND_ZERO,
    TASK_HASH,
    TASK_COPY,  // To `copy_to`. A job has at most one.
    TASK_CLOCK, // Puts the GPU's nanoseconds in a completion's `first` and `last`, low half first.
};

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

// The grid has a column for each range. Its rows share out a long range, and each has a completion of its
// own, at [row * range_count + column]. Counts and hashes add up over the rows.
struct pattern_job {
    struct completion *completions;
    uint64_t copy_to;
    uint32_t range_count;
    uint8_t tasks[MOST_RANGES]; // enum pattern_task
    struct pattern_range ranges[MOST_RANGES];
};
