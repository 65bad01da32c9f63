#include "state/accesses.h"

enum { REMEMBERED = 64, BINS = 256 };

static struct history {
    size_t count;
    uint8_t by_allocation[BINS]; // How many are in the ring, so that most searches can pass it by.
    struct access ring[REMEMBERED];
} histories[MOST_QUEUES];

void accesses_add(const struct access *access) {
    struct history *history = &histories[access->stamp.queue];
    struct access *slot = &history->ring[history->count % REMEMBERED];
    if (history->count++ >= REMEMBERED) history->by_allocation[slot->allocation % BINS]--;
    history->by_allocation[access->allocation % BINS]++;
    launch_release(slot->launch);
    *slot = *access;
    launch_hold(slot->launch);
}

bool accesses_any_unordered(unsigned queue) {
    for (unsigned other = 0; other < order_queue_count(); other++) {
        const struct history *history = &histories[other];
        if (history->count &&
            history->ring[(history->count - 1) % REMEMBERED].stamp.tick > order_horizon(other, queue))
            return true;
    }
    return false;
}

void accesses_visit_unordered(const struct access *later,
                              void (*visit)(const struct access *earlier, const struct access *later)) {
    for (unsigned queue = 0; queue < order_queue_count(); queue++) {
        const struct history *history = &histories[queue];
        if (!history->by_allocation[later->allocation % BINS]) continue;
        uint64_t horizon = order_horizon(queue, later->stamp.queue);
        for (size_t age = 1; age <= smaller(history->count, REMEMBERED); age++) {
            const struct access *earlier = &history->ring[(history->count - age) % REMEMBERED];
            if (earlier->stamp.tick <= horizon) break;
            if (earlier->allocation == later->allocation) visit(earlier, later);
        }
    }
}
