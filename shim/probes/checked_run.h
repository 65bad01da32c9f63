// One run of an instrumented copy: its extra argument, the memory that it reports to, and its results.
#pragma once

#include "device/device_job.h"
#include "device/device_pool.h"
#include "probes/block_table.h"
#include "state/kernel_copy.h"
#include "state/launch.h"

struct checked_run {
    struct launch *launch; // It has the kernel and the arguments. For a graph, it is the node.
    struct kernel_copy *copy;
    struct block_table *table;
    struct result_buffer *log;
    // Holds a `struct check_scratch`, the footprints, and perhaps the table. The first two are the results.
    struct device_buffer *workspace;
    size_t result_bytes, used_bytes;
    struct device_job *before, *after;
    void **arguments;
    struct check_parameters *parameters; // The last argument, which goes on with `roots`.
    struct bounds *roots;
};

// Takes over the caller's hold on `copy`. NULL if memory ran out.
struct checked_run *checked_run_new(struct launch *launch, struct kernel_copy *copy, struct context *context,
                                    bool may_precede);

// These queue our own kernel in `stream`. The first does so only if there is a need, or the run is to be
// `timed`, and is false if the copy must not be launched.
bool checked_run_before(struct checked_run *run, CUstream stream, bool timed);
void checked_run_after(struct checked_run *run, CUstream stream);

// The records so far, and how many there are.
size_t checked_run_records(const struct checked_run *run, const struct violation **records);

// These are 0 or empty unless the kernel after the run has finished.
uint64_t checked_run_duration(const struct checked_run *run);
uint32_t checked_run_threads_at(const struct checked_run *run, uint32_t site);
struct block_footprint checked_run_footprint(const struct checked_run *run, uint32_t origin);

// The bounds that a record's origin stands for, or NULL if the kernel knew them itself.
const struct bounds *checked_run_bounds(const struct checked_run *run, uint32_t origin);

// The run is over, or never began.
void checked_run_free(struct checked_run *run);
