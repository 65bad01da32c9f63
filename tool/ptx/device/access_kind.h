// How the rewriter describes an access to cudaguard_check(), in one word. Both C and CUDA C include this
// file.
#pragma once

enum {
    ACCESS_ALIGNMENT = 63, // In bytes.
    ACCESS_READS = 1 << 6,
    ACCESS_HAS_FOOTPRINT = 1 << 7,
    ACCESS_MUST_BE_MADE = 1 << 8,
    ACCESS_DISPLACED = 1 << 9,
    ACCESS_SHARED = 1 << 10, // The address is in that space, and not generic.
    ACCESS_LOCAL = 1 << 11,
    ACCESS_SITE_SHIFT = 12,
    MAX_SITES = 1 << (32 - ACCESS_SITE_SHIFT),
};

// In the word that it returns. The other bits are the thread's `reported`.
enum { LEAVE_OUT = 1 };
