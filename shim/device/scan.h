// Fingerprints and statistics of device buffers, computed where they are.
#pragma once

#include "device/device_job.h"
#include "device/scan_job.h"
#include "state/launch.h"

// A launch's buffer, as it was before and after.
struct scanned_buffer {
    const struct reference *reference;
    struct scan_target target;
    struct scan_result before, after;
};

// The options ask for the values in buffers.
bool values_are_read(void);
bool scan_can_read(const struct allocation *allocation, const struct context *context);

// Queues a scan of up to MOST_SCANNED buffers. NULL if it could not be queued.
struct device_job *scan_start(struct context *context, CUstream stream, const struct scan_target *targets,
                              size_t count);

// Once the job is done.
struct scan_result scan_result_of(const struct device_job *job, size_t target);
