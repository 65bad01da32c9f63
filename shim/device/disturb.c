#include "device/disturb.h"

#include "common/options.h"
#include "device/errand.h"
#include "real/driver.h"

enum { CROWD_THREADS = 512, PLACES_LEFT = 4, FILL_THREADS = 256 };

static unsigned attribute(const struct context *context, CUdevice_attribute name) {
    return (unsigned)driver_attribute(context->device, name);
}

static void crowd(struct context *context) {
    unsigned places =
        attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
        (attribute(context, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / CROWD_THREADS);
    struct errand_addresses addresses;
    struct errand *errand = places > PLACES_LEFT ? errand_prepare(context, 1, false, &addresses) : NULL;
    if (!errand) return;
    errand =
        errand_launch(errand, context, context_own_stream(context), context_own_kernel(context, OWN_CROWD),
                      (struct errand_shape){places - PLACES_LEFT, 1, CROWD_THREADS, 0}, &addresses.receipts);
    errand_await(errand, context, 100 * MILLISECOND);
    errand_release(errand);
}

static void fill_shared(struct context *context, CUstream stream) {
    unsigned bytes = attribute(context, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    unsigned words = bytes / sizeof(unsigned);
    CUfunction kernel = context_own_kernel(context, OWN_FILL_SHARED);
    struct errand_addresses unused;
    struct errand *errand = kernel ? errand_prepare(context, 0, false, &unused) : NULL;
    if (!errand) return;
    driver.cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)bytes);
    struct errand_shape shape = {2 * attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 1,
                                 FILL_THREADS, bytes};
    errand_release(errand_launch(errand, context, stream, kernel, shape, &words));
}

void disturb_before_launch(struct context *context, CUstream stream) {
    if (options.disturb == DISTURB_SCHEDULE) crowd(context);
    if (options.disturb == DISTURB_SHARED) fill_shared(context, stream);
}
