#include "device/scan.h"

#include "common/options.h"
#include "real/driver.h"

enum { BLOCKS_PER_MULTIPROCESSOR = 4, BYTES_PER_BLOCK = 64 * SCAN_THREADS };

bool values_are_read(void) { return (options.values || *options.record) && options.sync != SYNC_OFF; }

bool scan_can_read(const struct allocation *allocation, const struct context *context) {
    return !allocation->freed_at && allocation->context == context &&
           (allocation->kind <= MEMORY_POOL || allocation->is_tensor);
}

struct device_job *scan_start(struct context *context, CUstream stream, const struct scan_target *targets,
                              size_t count) {
    static _Atomic unsigned scans;
    struct job_addresses addresses;
    struct device_job *job =
        count ? device_job_new(context, count, count * sizeof(struct scan_result), &addresses) : NULL;
    if (!job) return NULL;
    struct scan_job argument = {addresses.completions, (struct scan_result *)addresses.result,
                                scans++ % SCAN_SLOTS, .ignore_fill = options.ignore_fill};
    size_t largest = 1;
    for (size_t i = 0; i < count; i++) {
        argument.targets[i] = targets[i];
        largest = larger(largest, targets[i].size);
    }
    size_t most = BLOCKS_PER_MULTIPROCESSOR *
                  (size_t)driver_attribute(context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    size_t columns = smaller(round_up(largest, BYTES_PER_BLOCK) / BYTES_PER_BLOCK, larger(most, 1));
    return device_job_launch(job, stream, OWN_SCAN,
                             (struct job_shape){(unsigned)columns, (unsigned)count, SCAN_THREADS, 0},
                             &argument);
}

struct scan_result scan_result_of(const struct device_job *job, size_t target) {
    return ((const struct scan_result *)device_job_result(job))[target];
}
