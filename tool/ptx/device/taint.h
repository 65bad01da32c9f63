// What is known of a value that came from unwritten memory. Both C and CUDA C include this file.
#pragma once

enum {
    TAINT_COMPUTED = 1 << 0, // It is more than a copy.
    TAINT_PRESENT = 1 << 1,
    TAINT_FROM_SHARED = 1 << 2, // Library code reads past its data there as a matter of course.
    TAINT_RELAYED = 1 << 3,     // The word that was read held a value computed from an unwritten one.
    TAINT_WORD_SHIFT = 4,       // Which word of its shared variable it was.
    TAINT_WORDS = 1 << 14,
    TAINT_SITE_SHIFT = 18, // The site of the read.
    TAINT_SITES = 1 << 14,
};

// The states of consecutive words are pairs of bits, each TAINT_PRESENT and TAINT_COMPUTED.
#define ALL_UNWRITTEN 0xaaaaaaaaU
enum { MOST_STATES = 8 };

// Each thread keeps the addresses of its reads of unwritten global words, by site % UNWRITTEN_SLOTS.
enum { UNWRITTEN_SLOTS = 7 };
