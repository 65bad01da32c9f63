// Searches the process's memory and the device's for pointers into a set of blocks.
#pragma once

#include "api/call.h"
#include "state/allocations.h"

enum { MOST_SOUGHT = 256, MOST_SAMPLES = 2, MOST_DRIVER_COPIES = 32 };

// The driver keeps pointers to the start of what it allocated, and they look just like the program's.
// A sample is a block for which we found them all, before the program had been given its address.
struct sample {
    uint64_t allocation;
    size_t count;
    uintptr_t driver_copies[MOST_DRIVER_COPIES]; // Where they are.
};

// `call` is allocating `block`. Both return false if they cannot be sure, or if searching has
// already taken its share of the run's time.
bool pointer_search_sample(struct call *call, const struct allocation *block, struct sample *sample);

// Judges the live blocks from the same line as `block`: those whose start the driver never knew,
// and the samples. No kernel may be running: what it will store is not there to be found yet.
bool pointer_search_losses(struct call *call, const struct allocation *block, const struct sample *samples,
                           size_t *judged, size_t *lost);
