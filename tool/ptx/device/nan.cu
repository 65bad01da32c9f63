// Logs a NaN that a thread stored.
#include "tool/ptx/device/report.h"

// `store` holds the site and the number's size. `inputs` is NaN if the thread took in anything that was not
// finite.
ENTRY void cudaguard_nan(launch_t launch, uint32_t store, uint64_t address, float inputs) {
    uint32_t site = store >> NAN_SITE_SHIFT;
    uint32_t slot = site % NAN_RECORDS + (isnan(inputs) ? NAN_RECORDS : 0);
    uint32_t *claim = &((check_scratch *)launch->scratch)->nan_claims[slot];
    if (*(volatile uint32_t *)claim || atomicExch(claim, 1)) return;
    volatile nan_record *record = &((violation_log *)launch->log)->nans[slot];
    record->site = site;
    record->address = address;
    record->block[0] = blockIdx.x, record->block[1] = blockIdx.y, record->block[2] = blockIdx.z;
    record->thread[0] = threadIdx.x, record->thread[1] = threadIdx.y, record->thread[2] = threadIdx.z;
    __threadfence_system();
    record->size = store & ((1 << NAN_SITE_SHIFT) - 1);
}
