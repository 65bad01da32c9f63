#include "device/scan.h"

#include "common/options.h"
#include "real/driver.h"

_Static_assert(MOST_SCANNED * sizeof(struct scan_result) <= SNAPSHOT_BYTES, "results travel in a snapshot");

enum { BLOCKS_PER_MULTIPROCESSOR = 4, BYTES_PER_BLOCK = 64 * SCAN_THREADS };

struct errand *scan_start(struct context *context, CUstream stream, const struct scan_target *targets,
                          size_t count) {
    struct errand_addresses addresses;
    struct errand *errand = count ? errand_prepare(context, count, true, &addresses) : NULL;
    if (!errand) return NULL;
    struct scan_job job = {addresses.receipts, (struct scan_result *)addresses.snapshot,
                           addresses.snapshot_slot, .ignore_fill = options.ignore_fill};
    size_t largest = 1;
    for (size_t i = 0; i < count; i++) {
        job.targets[i] = targets[i];
        largest = larger(largest, targets[i].size);
    }
    size_t most = BLOCKS_PER_MULTIPROCESSOR *
                  (size_t)driver_attribute(context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    size_t columns = smaller(round_up(largest, BYTES_PER_BLOCK) / BYTES_PER_BLOCK, larger(most, 1));
    return errand_launch(errand, context, stream, context_own_kernel(context, OWN_SCAN),
                         (struct errand_shape){(unsigned)columns, (unsigned)count, SCAN_THREADS, 0}, &job);
}

struct scan_result scan_result_of(const struct errand *errand, size_t target) {
    struct scan_result result;
    memcpy(&result, errand_snapshot(errand) + target * sizeof result, sizeof result);
    return result;
}
