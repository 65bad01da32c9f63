// Finds the least and the greatest value that an integer can have, from masks, shifts and the limit on a
// block's threads. An index that surely fits its array then needs no test.
#pragma once

#include "tool/ptx/provenance.h"

// The value equals one of these numbers, modulo the width of its register.
struct interval {
    bool is_known;
    int64_t low, high;
};

struct intervals *find_intervals(const struct origins *origins);

// How far an address with one root lies from that root's start.
struct interval offsets_of(const struct intervals *intervals, const struct operand *address);
