#include "guard/fill.h"

#include "common/options.h"
#include "device/device_job.h"
#include "real/driver.h"
#include "state/handles.h"

#define LARGEST_RANGE (256 * KIB)

// The driver's own fill is faster for a large block, but it takes whole words only.
static struct device_job *queue_fill(const struct allocation *allocation, CUstream stream, uint32_t pattern) {
    struct range rest = allocation->range;
    if (rest.size > LARGEST_RANGE) {
        uintptr_t start = round_up(rest.start, sizeof pattern);
        size_t words = (range_end(rest) - start) / sizeof pattern;
        if (driver.cuMemsetD32Async(start, pattern, words, stream) != CUDA_SUCCESS) return NULL;
        rest = (struct range){start + words * sizeof pattern, (range_end(rest) - start) % sizeof pattern};
    }
    return device_job_start(allocation->context, stream, TASK_FILL,
                            &(struct pattern_range){rest.start, (uint32_t)rest.size, pattern}, 1);
}

bool fill_fresh_memory(const struct allocation *allocation, CUstream stream) {
    struct context *context = allocation->context;
    bool in_stream = allocation->kind == MEMORY_POOL;
    if ((allocation->kind != MEMORY_DEVICE && !in_stream) || !context || context->fatal_status ||
        streams_any_capturing() || !context_load_resources(context))
        return false;
    if (!in_stream) stream = context_own_stream(context);

    IGNORE_OTHER_CAPTURES();
    struct device_job *job = queue_fill(allocation, stream, options.fill == FILL_NAN ? FILL_PATTERN : 0);
    if (!in_stream && !device_job_await(job, UINT64_MAX)) context_await_own_stream(context, UINT64_MAX);
    device_job_release(job);
    return job && options.fill == FILL_NAN;
}
