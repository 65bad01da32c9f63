#include "state/freed_tensors.h"

#include "base/lock.h"

enum { REMEMBERED = 512 };

// Those that graphs use are few, and are kept apart so that the others do not push them out.
static struct ring {
    size_t count;
    struct allocation tensors[REMEMBERED];
} rings[2];

void freed_tensors_add(const struct allocation *tensor) {
    HOLD(LOCK_FREED_TENSORS);
    struct ring *ring = &rings[tensor->capture != 0];
    ring->tensors[ring->count++ % REMEMBERED] = *tensor;
}

bool freed_tensors_find(uint64_t number, struct allocation *found) {
    HOLD(LOCK_FREED_TENSORS);
    FOR_EACH_ITEM (ring, rings) {
        for (size_t i = 0; i < smaller(ring->count, REMEMBERED); i++) {
            if (ring->tensors[i].number != number) continue;
            *found = ring->tensors[i];
            return true;
        }
    }
    return false;
}
