#include "state/accesses.h"

enum { REMEMBERED = 64, BINS = 256 };

static struct history {
    size_t count;
    uint8_t by_allocation[BINS]; // How many are in the ring, so that most searches can pass it by.
    struct access ring[REMEMBERED];
} histories[MOST_QUEUES];

size_t change_windows(struct range block, struct range *windows) {
    // At least 8 bytes, because a number can change and keep some of its bytes.
    size_t count = larger(smaller(block.size / 8, CHANGE_WINDOWS), 1);
    size_t step = count == 1 ? block.size : round_down(block.size / count, 8);
    size_t size = smaller(step, CHANGE_WINDOW_BYTES);
    for (size_t i = 0; i < count; i++) windows[i] = (struct range){block.start + i * step, size};
    windows[count - 1].start = range_end(block) - size;
    return count;
}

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

const struct access *accesses_find_unordered(const struct access *access,
                                             bool (*accept)(const struct access *earlier,
                                                            const struct access *later)) {
    for (unsigned queue = 0; queue < order_queue_count(); queue++) {
        const struct history *history = &histories[queue];
        if (!history->by_allocation[access->allocation % BINS]) continue;
        uint64_t horizon = order_horizon(queue, access->stamp.queue);
        for (size_t age = 1; age <= smaller(history->count, REMEMBERED); age++) {
            const struct access *earlier = &history->ring[(history->count - age) % REMEMBERED];
            if (earlier->stamp.tick <= horizon) break;
            if (earlier->allocation == access->allocation && accept(earlier, access)) return earlier;
        }
    }
    return NULL;
}
