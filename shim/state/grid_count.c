#include "state/grid_count.h"

#include "base/lock.h"

#include <stdatomic.h>

static _Atomic uint32_t certain, possible;

static struct {
    struct grid_count count;
    uint64_t id;
} known; // Under LOCK_LAUNCHES.

struct grid_count grids_count_launch(void) {
    return (struct grid_count){++certain, possible};
}

void grids_count_possible(size_t count) { possible += (uint32_t)count; }

void grids_learn_id(struct grid_count count, uint64_t id) {
    HOLD(LOCK_LAUNCHES);
    known.count = count;
    known.id = id;
}

bool grid_may_have_id(struct grid_count count, uint64_t id) {
    HOLD(LOCK_LAUNCHES);
    // Signed, since the known grid may be the later one. The counts may have wrapped.
    int64_t extra = (int64_t)(id - known.id) - (int32_t)(count.certain - known.count.certain);
    int64_t most = (int32_t)(count.possible - known.count.possible);
    return !known.id || (most < 0 ? most <= extra && extra <= 0 : 0 <= extra && extra <= most);
}
