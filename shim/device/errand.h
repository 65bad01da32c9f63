// Runs our band kernel in one of the program's streams, or in our own. Its receipts land in host
// memory, so learning that it has finished takes no CUDA call and can disturb no capture.
#pragma once

#include "common/range_map.h"
#include "device/bands.h"
#include "state/contexts.h"

struct errand;

enum own_kernel { OWN_BANDS, OWN_SCAN, OWN_CROWD, OWN_FILL_SHARED, OWN_KERNELS };

// Loads our kernel into the context, once. That may wait for the whole context, so it is done
// before the program's first launch. False if it cannot be done.
bool context_equip(struct context *context);

// Our own stream in an equipped context.
CUstream context_own_stream(const struct context *context);

// The error that a fault has left in the context, or 0. Does not wait.
int context_probe(const struct context *context);

// Fills `bands` with a block's change_windows(), and returns how many there are.
size_t window_bands(struct range block, uint32_t pattern, struct band *bands);

// NULL if the launch failed, or if too many errands are outstanding. `count` may be 0.
struct errand *errand_start(struct context *context, CUstream stream, enum band_task task,
                            const struct band *bands, size_t count);
// The same in two steps, for our other kernels. Each takes one job struct, and signs its receipts.
struct errand_addresses {
    struct band_receipt *receipts;
    uint64_t snapshot;
    unsigned snapshot_slot;
};
struct errand_shape {
    unsigned columns, rows, threads, shared_bytes;
};
CUfunction context_own_kernel(const struct context *context, enum own_kernel which);
struct errand *errand_prepare(struct context *context, size_t receipts, bool needs_snapshot,
                              struct errand_addresses *addresses);
struct errand *errand_launch(struct errand *errand, const struct context *context, CUstream stream,
                             CUfunction kernel, struct errand_shape shape, void *job);

// False for NULL, or if patience runs out or the context faults first.
bool errand_await(const struct errand *errand, const struct context *context, uint64_t patience);
bool errand_done(const struct errand *errand);
struct band_receipt errand_receipt(const struct errand *errand, size_t band);

// What BANDS_COPY copied, of at most SNAPSHOT_BYTES. The next few such errands leave it alone.
#define SNAPSHOT_BYTES (4 * KIB)
const unsigned char *errand_snapshot(const struct errand *errand);

// Accepts NULL. The errand is not used again until it is done.
void errand_release(struct errand *errand);
// Changes when it is released. Any thread may ask this, and errand_done(), even after that.
uint64_t errand_releases(const struct errand *errand);

// Spins until `finished`. False if `patience` runs out or the context faults first.
bool context_await(const struct context *context, uint64_t patience, bool (*finished)(const void *state),
                   const void *state);
bool context_await_own_stream(const struct context *context, uint64_t patience);
