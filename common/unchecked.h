// What hunt's first run could not check inside its kernels, and further runs must look for.
#pragma once

// Names a file. Each process that launches a kernel appends bytes to it, each a set of the bits below.
#define UNCHECKED_FILE_VARIABLE "CUDAGUARD_UNCHECKED_FILE"

// How the summary begins its line about launches whose buffers could not be scanned.
#define VALUES_CAVEAT "not checked: the values of kernels"

enum unchecked_kind {
    ANY_KERNEL_RAN = 1 << 0,
    BOUNDS_UNCHECKED = 1 << 1,
    VALUES_UNCHECKED = 1 << 2, // Reads of unwritten memory, and NaN.
    RACES_UNCHECKED = 1 << 3,  // Within a kernel.
    ORDER_UNCHECKED = 1 << 4,  // Between a kernel and the host or another stream.
    HEAP_WAS_USED = 1 << 5,    // Which thread gets which address from malloc varies.
};
