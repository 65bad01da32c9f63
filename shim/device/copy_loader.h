// Gets instrumented copies into the driver, and out of it. Loading a module waits for all the work in its
// context and holds up every thread's launches meanwhile. That would deadlock kernels that wait for each
// other or for the host, and hide races, so it is done only while nothing is in flight. Thread-safe.
#pragma once

#include "state/copy_sets.h"
#include "state/launch.h"

// True if nothing is in flight in the context, after waiting for at most `patience`.
bool context_becomes_idle(const struct context *context, uint64_t patience);

// Counts the launches that may wait for something, from before they are forwarded until they end.
// No copy is loaded while there is one.
void loader_count_blocker(int change);

// If the context is idle, loads the copies that are ready for it.
void loader_load_ready(struct context *context);

// Lets go of the copies of modules that are gone.
void loader_drop_obsolete(void);

enum copy_fit {
    COPY_FITS,
    COPY_TOO_LARGE,      // With fewer registers or checks it might fit.
    COPY_ORIGINAL_FAILS, // The launch is wrong, and must fail as it does natively.
};

// Gives a loaded copy the attributes that the program has set on `original`, and says whether it can run in
// its place with as many blocks resident as the launch relies on.
enum copy_fit copy_adapt(const struct kernel_copy *copy, CUfunction original, const struct launch *launch);

// The same for any launch: true if the copy needs no more of the GPU, and fails where `original` would.
bool copy_becomes_equal(const struct kernel_copy *copy, CUfunction original);

// The most registers with which a copy of `original` is sure to fit this launch.
unsigned copy_register_limit(CUfunction original, const struct launch *launch);
