#include "state/accesses.h"

enum { REMEMBERED = 255, BINS = 256 };

static struct history {
    size_t count, any_allocation_until; // The second is the count at which the last such is pushed out.
    uint8_t by_allocation[BINS];        // How many are in the ring, so that most searches can pass it by.
    struct access ring[REMEMBERED];
} histories[MOST_QUEUES];

// Of a transfer with gaps between its slices too, the first slice stands for the whole.
struct access access_of_transfer(struct transfer transfer, bool writes) {
    const struct operand *operand = writes ? &transfer.to : &transfer.from;
    if (!operand_is_address(operand) || (!writes && transfer.source_out_of_order)) return (struct access){0};
    bool dense = transfer_is_dense(&transfer, operand);
    if (!dense && operand->rows != transfer.height) transfer.depth = smaller(transfer.depth, 1);
    return (struct access){transfer.from.space == SPACE_NONE ? ACCESS_SET : ACCESS_COPY, writes,
                           .bytes = transfer_extent(&transfer, operand), .pitch = dense ? 0 : operand->pitch,
                           .width = transfer.width};
}

struct access access_through(struct launch *launch, struct reference *reference) {
    return (struct access){ACCESS_KERNEL,
                           !reference->read_only,
                           .in_pool = reference->is_tensor,
                           .stream = launch->stream,
                           .allocation = reference->allocation,
                           .block = reference->block,
                           .bytes = reference->block,
                           .stack = launch->stack,
                           .launch = launch,
                           .footprint = &reference->footprint};
}

const struct reference *access_reference(const struct access *kernel) {
    return (const struct reference *)((const char *)kernel->footprint -
                                      offsetof(struct reference, footprint));
}

void accesses_excuse_copies(struct range bytes) {
    for (struct history *history = histories; history < histories + order_queue_count(); history++) {
        FOR_EACH_ITEM (access, history->ring) {
            if (!access->launch && access->bytes.start == bytes.start && access->bytes.size == bytes.size)
                access->writes = false;
        }
    }
}

static size_t bin_of(const struct access *access) { return access->in_pool ? 0 : access->allocation % BINS; }

bool accesses_may_share_memory(const struct access *a, const struct access *b) {
    return a->allocation == b->allocation || larger(a->allocation, b->allocation) == ANY_ALLOCATION ||
           (a->in_pool && b->in_pool && ranges_overlap(a->block, b->block));
}

void accesses_add(const struct access *access) {
    struct history *history = &histories[access->stamp.queue];
    struct access *slot = &history->ring[history->count % REMEMBERED];
    if (history->count++ >= REMEMBERED) history->by_allocation[bin_of(slot)]--;
    history->by_allocation[bin_of(access)]++;
    if (access->allocation == ANY_ALLOCATION) history->any_allocation_until = history->count + REMEMBERED;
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
        if (!history->by_allocation[bin_of(later)] && later->allocation != ANY_ALLOCATION &&
            history->count >= history->any_allocation_until)
            continue;
        uint64_t horizon = order_horizon(queue, later->stamp.queue);
        for (size_t age = 1; age <= smaller(history->count, REMEMBERED); age++) {
            const struct access *earlier = &history->ring[(history->count - age) % REMEMBERED];
            if (earlier->stamp.tick <= horizon) break;
            if (accesses_may_share_memory(earlier, later)) visit(earlier, later);
        }
    }
}
