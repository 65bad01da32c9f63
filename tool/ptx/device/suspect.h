// An access that failed its test, as a thread keeps it for cudaguard_judge(). Both C and CUDA C include this
// file.
#pragma once

#include <stdint.h>

// What is known of an access before it runs, in one word.
enum {
    ACCESS_ALIGNMENT = 63, // In bytes.
    ACCESS_DISPLACED = 1 << 6,
    ACCESS_SHARED = 1 << 7, // The address is in that space, and not generic.
    ACCESS_LOCAL = 1 << 8,
    ACCESS_LEFT_OUT = 1 << 9,
    ACCESS_HAS_LENGTH = 1 << 10, // Otherwise it is as long as its alignment.
    ACCESS_SITE_SHIFT = 11,
    MAX_SITES = 1 << (32 - ACCESS_SITE_SHIFT),
};

// Inside a kernel, an origin also has these. The host never sees them.
enum {
    ORIGIN_SHADOWED = 1 << 24, // The block has a shadow.
    ORIGIN_SURE = 1 << 25,     // The pointer can be meant for no other block.
    ORIGIN_CLEAR = 1 << 26,    // No other block lies within CLEAR_BYTES.
    ORIGIN_PRIVATE_FLAGS = ORIGIN_SHADOWED | ORIGIN_SURE | ORIGIN_CLEAR,
};

enum {
    CLEAR_BYTES = 4096,
    FAR_BYTES =
        2 << 20, // Memory is mapped in pages of this size, so an access this far from any block faults.
    NULL_PAGE_BYTES = 64 << 10,
};

// Laid out so that few stores fill it: ptxas takes its time over each.
struct suspect {
    union {
        struct {
            uint32_t address, start, size;
        } window; // In shared and local space.
        struct {
            uint64_t start, size; // Not filled in for a given root.
        };
    };
    uint64_t address;
    uint32_t access, origin, length;
} __attribute__((aligned(16)));

enum { SUSPECT_SLOTS = 4 }; // Accesses take them in turn.
