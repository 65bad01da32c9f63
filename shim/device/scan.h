// Fingerprints and statistics of device buffers, computed where they are.
#pragma once

#include "device/errand.h"
#include "device/scan_job.h"

// Queues a scan of up to MOST_SCANNED buffers. NULL if it could not be queued.
struct errand *scan_start(struct context *context, CUstream stream, const struct scan_target *targets,
                          size_t count);

// Once the errand is done.
struct scan_result scan_result_of(const struct errand *errand, size_t target);
