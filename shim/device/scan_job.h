// What the host and the scanning kernel exchange.
#pragma once

#include "common/number_format.h"
#include "device/patterns.h"

enum { MOST_SCANNED = 16, SCAN_THREADS = 256 };

// Scans that run at the same time add up their totals in different slots on the device.
enum { SCAN_SLOTS = 64 };

struct scan_target {
    uint64_t address, size;
    uint8_t format;
    uint8_t format_is_guess;    // Then only the NaNs that arithmetic makes are counted: -1 is a NaN too.
    uint8_t may_hold_addresses; // They differ from run to run, so they are read as zeros.
};

struct scan_result {
    unsigned long long fingerprint;
    unsigned long long bag;  // Like the fingerprint, but the same for the same words in any order.
    unsigned long long head; // The first eight bytes.
    unsigned long long unwritten_bytes;
    unsigned long long nans, infinities, positive_infinities;
    unsigned long long first_nan, first_infinity; // An index, inverted, so that zero means none.
    double sum, magnitude; // Of the finite numbers and of their absolute values; of ints, without a format.
};

struct scan_job {
    struct completion *completions;
    struct scan_result *results;
    uint32_t slot;
    uint32_t ignore_fill;
    struct scan_target targets[MOST_SCANNED];
};
