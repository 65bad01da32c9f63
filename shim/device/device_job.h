// One launch of a kernel of our own, in one of the program's streams or in ours. It writes its completions
// and results to host memory, so learning that it has finished takes no CUDA call and disturbs no capture.
// Jobs are shared by counting. Thread-safe.
#pragma once

#include "common/range_map.h"
#include "device/patterns.h"
#include "device/resources.h"

// How long anything of ours waits for the GPU before it lets the program go on.
#define LONGEST_WAIT (200 * MILLISECOND)

struct device_job;

// Each of these returns NULL if the kernel could not be launched.
struct device_job *device_job_mark(struct context *context, CUstream stream);
// The same with no kernel, at a quarter of the cost. It learns no grid's number, and brings on no dump.
struct device_job *device_job_mark_by_write(struct context *context, CUstream stream);
// Takes 1 to MOST_RANGES ranges, and has a completion for each. TASK_COPY's result is its one range's bytes.
struct device_job *device_job_start(struct context *context, CUstream stream, enum pattern_task task,
                                    const struct pattern_range *ranges, size_t count);

// The same in two steps, for our other kernels. Each takes one argument, and must set `done` in each of
// its completions. The result can have any size.
struct job_addresses {
    struct completion *completions;
    uint64_t result;
};
struct job_shape {
    unsigned columns, rows, threads, shared_bytes;
};
struct device_job *device_job_new(struct context *context, size_t completions, size_t result_bytes,
                                  struct job_addresses *addresses);
// Accepts NULL. On failure it releases the job.
struct device_job *device_job_launch(struct device_job *job, CUstream stream, enum own_kernel kernel,
                                     struct job_shape shape, void *argument);

// Releases a job that was never queued.
void device_job_abandon(struct device_job *job);

// Both are false for NULL. The wait gives up if `patience` runs out or the context faults.
bool device_job_done(const struct device_job *job);
bool device_job_await(const struct device_job *job, uint64_t patience);

// Once it is done.
struct completion device_job_completion(const struct device_job *job, size_t index);
const void *device_job_result(const struct device_job *job);

// If it is a marker that is done, passes its grid's number on to state/grid_count.h.
void device_job_learn_grid_id(const struct device_job *job);

// Both accept NULL. A job may be released before it is done.
struct device_job *device_job_hold(struct device_job *job);
void device_job_release(struct device_job *job);

// Spins until `finished`. False if `patience` runs out or the context faults first.
bool context_await(const struct context *context, uint64_t patience, bool (*finished)(const void *state),
                   const void *state);
bool context_await_own_stream(const struct context *context, uint64_t patience);

// Fills `ranges` with a block's change_windows(), and returns how many there are.
size_t window_ranges(struct range block, uint32_t pattern, struct pattern_range *ranges);
