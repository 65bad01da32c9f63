#include "guard/fill.h"

#include "common/options.h"
#include "device/errand.h"
#include "guard/inspection.h"
#include "real/driver.h"
#include "state/accesses.h"
#include "state/handles.h"

#define LARGEST_BAND (256 * KIB)

// The driver's own fill is faster for a large block, but it takes whole words only.
static struct errand *queue_fill(const struct allocation *allocation, CUstream stream, uint32_t pattern) {
    struct range rest = allocation->range;
    if (rest.size > LARGEST_BAND) {
        uintptr_t start = round_up(rest.start, sizeof pattern);
        size_t words = (range_end(rest) - start) / sizeof pattern;
        if (driver.cuMemsetD32Async(start, pattern, words, stream) != CUDA_SUCCESS) return NULL;
        rest = (struct range){start + words * sizeof pattern, (range_end(rest) - start) % sizeof pattern};
    }
    return errand_start(allocation->context, stream, BANDS_FILL,
                        &(struct band){rest.start, (uint32_t)rest.size, pattern}, 1);
}

bool fill_fresh_memory(const struct allocation *allocation, CUstream stream) {
    struct context *context = allocation->context;
    bool in_stream = allocation->kind == MEMORY_POOL;
    if (options.fill == FILL_OFF || (allocation->kind != MEMORY_DEVICE && !in_stream) || !context ||
        context->fatal_status || streams_any_capturing() || !context_equip(context))
        return false;
    // A late fill would wipe out the program's data, so this wait cannot be given up. It is begun
    // only when no kernel is running that might be waiting for this very allocation.
    inspection_send_passengers(NULL);
    inspections_collect(true);
    if (!in_stream && inspections_outstanding()) return false;
    if (!in_stream) stream = context_own_stream(context);

    IGNORE_OTHER_CAPTURES();
    struct errand *errand = queue_fill(allocation, stream, options.fill == FILL_NAN ? FILL_PATTERN : 0);
    if (!in_stream && !errand_await(errand, context, UINT64_MAX))
        context_await_own_stream(context, UINT64_MAX);
    errand_release(errand);
    return errand && options.fill == FILL_NAN;
}

bool fill_is_intact(const struct allocation *allocation, CUstream stream) {
    inspections_settle();
    struct band bands[CHANGE_WINDOWS];
    size_t count = window_bands(allocation->range, FILL_PATTERN, bands);
    struct errand *errand = inspections_outstanding()
                                ? NULL
                                : errand_start(allocation->context, stream, BANDS_CHECK, bands, count);
    bool intact = errand_await(errand, allocation->context, LONGEST_WAIT);
    for (size_t i = 0; intact && i < count; i++) intact = errand_receipt(errand, i).changed == 0;
    errand_release(errand);
    return intact;
}
