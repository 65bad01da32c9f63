#include "guard/untouched.h"

#include "common/options.h"
#include "real/driver.h"
#include "real/program_code.h"

#include <stdatomic.h>

// Odd while a period lasts. Most calls find it even, and so write nothing that threads share.
static _Atomic uint64_t counter;

void quiet_period_end(void) {
    uint64_t period = counter;
    if (period % 2) atomic_compare_exchange_strong(&counter, &period, period + 1);
}

uint64_t quiet_period(void) {
    uint64_t period = counter;
    return period % 2 ? period : atomic_fetch_or(&counter, 1) | 1;
}

struct known_bytes known_bytes_of(CUdeviceptr native_copy, uint64_t period) {
    struct known_bytes known = {period, native_copy};
    if (!period || options.fill != FILL_OFF || program_can(CAN_LAUNCH_UNSEEN)) return (struct known_bytes){0};
    if (native_copy)
        driver.cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID},
                                      &(void *){&known.native_pages}, native_copy);
    return native_copy && !known.native_pages ? (struct known_bytes){0} : known;
}
