// What the host and our own kernel exchange. A band is a run of device bytes that should hold a pattern.
#pragma once

#include <stdint.h>

enum { MOST_BANDS = 32, BAND_THREADS = 256, SNAPSHOTS = 64 };

// BANDS_CLOCK puts the GPU's nanoseconds in a receipt's `first` and `last`, low half first.
enum band_task { BANDS_FILL, BANDS_CHECK, BANDS_HASH, BANDS_COPY, BANDS_CLOCK };

struct band {
    uint64_t address;
    uint32_t length;
    uint32_t pattern; // Repeats on every 4-byte boundary.
};

// Lives in host memory. The host clears it, and the kernel sets `done` last.
struct band_receipt {
    uint32_t done;
    uint32_t changed;     // The hash, or how many bytes differ from the pattern,
    uint32_t first, last; // and the offsets of the outermost ones.
};

struct band_job {
    struct band_receipt *receipts;
    uint64_t copy_to; // For BANDS_COPY, which takes one band.
    uint32_t task;
    struct band bands[MOST_BANDS];
};
