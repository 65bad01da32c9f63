#include "state/order.h"

#include "base/arena.h"
#include "common/range_map.h"
#include "report/summary.h"

#include <stdatomic.h>

// For each queue, the last of its operations that is known to come first.
struct clock {
    uint64_t ticks[MOST_QUEUES];
};

struct queue {
    struct queue_name name;
    struct clock clock;
};

struct event {
    struct range key;
    struct clock clock;
};

static struct queue queues[MOST_QUEUES];
static unsigned queue_count;
static struct clock host;
static struct range_map events;
static struct recycler event_recycler = {.record_size = sizeof(struct event)};

static void join(struct clock *into, const struct clock *from) {
    for (unsigned i = 0; i < queue_count; i++) into->ticks[i] = larger(into->ticks[i], from->ticks[i]);
}

static bool is_idle(unsigned queue) { return host.ticks[queue] >= queues[queue].clock.ticks[queue]; }

// A number passes to another stream once the host knows all that it has done. Its ticks count on.
static unsigned vacate_queue(void) {
    static unsigned next_victim;
    for (unsigned i = 0; i < queue_count; i++)
        if (is_idle(i) && (!queues[i].name.identity || queue_count == MOST_QUEUES)) return i;
    if (queue_count < MOST_QUEUES) return queue_count++;
    unsigned victim = next_victim++ % MOST_QUEUES;
    join(&host, &queues[victim].clock);
    return victim;
}

// The stream's queue, brought up to date with all that its next operation must follow.
static struct queue *queue_of(struct queue_name name) {
    struct queue *queue = queues;
    while (queue < queues + queue_count &&
           (queue->name.identity != name.identity || queue->name.device != name.device))
        queue++;
    if (queue == queues + queue_count) {
        // An idle queue may still be waiting for another's event, and its stream may come back.
        queue = &queues[vacate_queue()];
        if (queue->name.identity) join(&host, &queue->clock);
        queue->clock = host;
        queue->name = name;
    }
    join(&queue->clock, &host);
    enum queue_kind partner = name.kind == QUEUE_LEGACY ? QUEUE_BLOCKING : QUEUE_LEGACY;
    for (const struct queue *other = queues; name.kind != QUEUE_NON_BLOCKING && other < queues + queue_count;
         other++)
        if (other->name.kind == partner && other->name.device == name.device)
            join(&queue->clock, &other->clock);
    return queue;
}

struct stamp order_enqueue(struct queue_name name) {
    unsigned number = (unsigned)(queue_of(name) - queues);
    return (struct stamp){number, ++queues[number].clock.ticks[number]};
}

static struct event *find_event(uintptr_t event) { return range_map_find(&events, range_at(event)); }

void order_record_event(struct queue_name name, uintptr_t event) {
    const struct queue *queue = &queues[order_enqueue(name).queue];
    struct event *record = find_event(event);
    if (!record && (record = recycler_take(&event_recycler))) {
        record->key = range_at(event);
        range_map_insert(&events, record);
    }
    if (record) memcpy(&record->clock, &queue->clock, queue_count * sizeof(uint64_t));
}

void order_await_event(struct queue_name name, uintptr_t event) {
    struct queue *queue = &queues[order_enqueue(name).queue];
    const struct event *record = find_event(event);
    if (record) join(&queue->clock, &record->clock);
}

void order_host_saw_queue(struct queue_name name) { join(&host, &queue_of(name)->clock); }

void order_host_saw_event(uintptr_t event) {
    const struct event *record = find_event(event);
    if (record) join(&host, &record->clock);
}

void order_host_saw_device(int device) {
    for (unsigned i = 0; i < queue_count; i++)
        if (queues[i].name.device == device) join(&host, &queues[i].clock);
}

void order_forget_stream(uintptr_t identity) {
    for (unsigned i = 0; i < queue_count; i++)
        if (queues[i].name.identity == identity) queues[i].name.identity = 0;
}

void order_forget_event(uintptr_t event) {
    struct event *record = find_event(event);
    if (!record) return;
    range_map_remove(&events, record);
    recycler_give(&event_recycler, record);
}

uint64_t order_horizon(unsigned queue, unsigned later) { return queues[later].clock.ticks[queue]; }

bool order_host_knows(struct stamp stamp) { return host.ticks[stamp.queue] >= stamp.tick; }

unsigned order_queue_count(void) { return queue_count; }

static atomic_bool given_up;

void order_give_up(const char *because) {
    if (!atomic_exchange(&given_up, true))
        summary_caveat("not checked: races, from when the program used %s", because);
}

bool order_is_followed(void) { return !given_up; }
