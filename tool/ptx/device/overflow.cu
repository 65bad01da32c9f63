#include "tool/ptx/device/blocks.h"
#include "tool/ptx/device/suspect.h"

// An access to `address` would have gone to `meant`, in its block, had its index not wrapped.
ENTRY uint32_t cudaguard_overflow(launch_t launch, uint64_t address, uint64_t meant, uint32_t origin,
                                  uint32_t site, uint32_t reported) {
    const bounds *own = bounds_of(launch, origin);
    if (!own) return reported;
    return report(launch,
                  {VIOLATION_INDEX_OVERFLOW, VIOLATION_MADE, site, origin & ~ORIGIN_PRIVATE_FLAGS, address,
                   own->start, own->size, meant},
                  reported);
}
