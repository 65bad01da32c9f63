// What an address is: the one place that tells host memory from device memory from rubbish.
#pragma once

#include "state/allocations.h"
#include "state/symbols.h"

enum region {
    REGION_NULL,      // Zero, or a small offset from it.
    REGION_LIVE,      // In `allocation`.
    REGION_FREED,     // In `allocation`.
    REGION_UNTRACKED, // CUDA's memory, from a call that does not show it to us.
    REGION_SYMBOL,    // In the host's shadow of `symbol`.
    REGION_HOST,
    REGION_NOWHERE,
};

struct address_info {
    uintptr_t address;
    enum region region;
    struct allocation allocation;
    struct symbol symbol;
};

void locate(uintptr_t address, struct address_info *where);

// True for a live block that host code cannot use.
bool is_device_only(const struct address_info *where);

// False if these bytes certainly go beyond the live allocation that they overlap.
bool allocation_holds(const struct allocation *allocation, struct range bytes);

// The range that the driver has allocated around `address`, or an empty one.
struct range driver_range(uintptr_t address);

// True if a variable at this host address holds a pointer into a live allocation.
bool holds_device_pointer(uintptr_t address, struct allocation *target);

// True if kernels on the current device may use any host memory (HMM, ATS).
bool kernels_reach_host_memory(void);
