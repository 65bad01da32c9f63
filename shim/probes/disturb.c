// The `disturb` option, with which hunt shakes out races and reads of stale shared memory.
#include "common/options.h"
#include "probes/probe.h"
#include "real/driver.h"

enum { CROWD_THREADS = 512, PLACES_LEFT = 4, FILL_THREADS = 256 };

static unsigned attribute(const struct context *context, CUdevice_attribute name) {
    return (unsigned)driver_attribute(context->device, name);
}

static void crowd(struct context *context) {
    unsigned places =
        attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
        (attribute(context, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / CROWD_THREADS);
    struct job_addresses addresses;
    struct device_job *job = places > PLACES_LEFT ? device_job_new(context, 1, 0, &addresses) : NULL;
    job = device_job_launch(job, context_own_stream(context), OWN_CROWD,
                            (struct job_shape){places - PLACES_LEFT, 1, CROWD_THREADS, 0},
                            &addresses.completions);
    device_job_await(job, 100 * MILLISECOND);
    device_job_release(job);
}

static void fill_shared(struct context *context, CUstream stream) {
    unsigned bytes = attribute(context, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    unsigned words = bytes / sizeof(unsigned);
    CUfunction kernel = context_own_kernel(context, OWN_FILL_SHARED);
    struct job_addresses unused;
    struct device_job *job = kernel ? device_job_new(context, 0, 0, &unused) : NULL;
    if (!job) return;
    driver.cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)bytes);
    struct job_shape shape = {2 * attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 1,
                              FILL_THREADS, bytes};
    device_job_release(device_job_launch(job, stream, OWN_FILL_SHARED, shape, &words));
}

static enum probe_steps plan(struct launch *launch, void **state) {
    (void)state;
    return options.disturb && launch->kernel && launch->plan.wait &&
                   budget_grants_launch(&disturb_probe, launch)
               ? PROBE_BEFORE_ONLY
               : PROBE_SKIPS;
}

static void before(struct launch *launch, void **state) {
    (void)state;
    if (options.disturb == DISTURB_SCHEDULE) crowd(launch->context);
    if (options.disturb == DISTURB_SHARED) fill_shared(launch->context, launch->stream);
}

const struct probe disturb_probe = {plan, before, NULL, NULL};
