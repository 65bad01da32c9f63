#include "state/order.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/range_map.h"
#include "report/summary.h"
#include "state/contexts.h"

#include <stdatomic.h>

struct queue {
    struct queue_name name;
    struct clock clock;
    uint64_t first_gate, last_gate; // The ticks of its waits for flags that may not be over, or 0.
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

// For each device with a bit here, what all its later work follows.
static struct clock barriers[MOST_DEVICES];
static uint64_t devices_with_barrier;

static atomic_bool has_other_queue; // Than stream 0.
static unsigned gated_count;
static _Atomic uint64_t operations;

static void join_first(struct clock *into, const struct clock *from, unsigned count) {
    for (unsigned i = 0; i < count; i++) into->ticks[i] = larger(into->ticks[i], from->ticks[i]);
}

static void join(struct clock *into, const struct clock *from) { join_first(into, from, queue_count); }

void clock_join(struct clock *into, const struct clock *from) { join_first(into, from, MOST_QUEUES); }

static bool is_among(int device, uint64_t devices) { return devices >> (unsigned)device % MOST_DEVICES & 1; }

static void join_barrier(struct clock *into, int device) {
    if (is_among(device, devices_with_barrier)) join(into, &barriers[(unsigned)device % MOST_DEVICES]);
}

static bool is_behind_gate(const struct clock *clock) {
    for (unsigned i = 0; gated_count && i < queue_count; i++)
        if (queues[i].first_gate && clock->ticks[i] >= queues[i].first_gate) return true;
    return false;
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
        if (name.kind != QUEUE_LEGACY) has_other_queue = true;
    }
    join(&queue->clock, &host);
    join_barrier(&queue->clock, name.device);
    enum queue_kind partner = name.kind == QUEUE_LEGACY ? QUEUE_BLOCKING : QUEUE_LEGACY;
    for (const struct queue *other = queues; name.kind != QUEUE_NON_BLOCKING && other < queues + queue_count;
         other++)
        if (other->name.kind == partner && other->name.device == name.device)
            join(&queue->clock, &other->clock);
    return queue;
}

struct stamp order_enqueue(struct queue_name name) {
    unsigned number = (unsigned)(queue_of(name) - queues);
    ADD_UNDER_LOCK(operations, 1);
    return (struct stamp){number, ++queues[number].clock.ticks[number]};
}

struct stamp order_enqueue_between(struct queue_name name, uint64_t devices) {
    struct stamp stamp = order_enqueue(name);
    struct clock *clock = &queues[stamp.queue].clock;
    for (unsigned i = 0; i < queue_count; i++)
        if (is_among(queues[i].name.device, devices)) join(clock, &queues[i].clock);
    for (int device = 0; device < MOST_DEVICES; device++)
        if (is_among(device, devices)) join_barrier(clock, device);
    for (int device = 0; device < MOST_DEVICES; device++)
        if (is_among(device, devices)) barriers[device] = *clock;
    devices_with_barrier |= devices;
    return stamp;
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

void order_await_unknown(struct queue_name name) {
    struct stamp stamp = order_enqueue(name);
    struct queue *queue = &queues[stamp.queue];
    gated_count += !queue->first_gate;
    if (!queue->first_gate) queue->first_gate = stamp.tick;
    queue->last_gate = stamp.tick;
}

const struct clock *order_clock(unsigned queue) { return &queues[queue].clock; }

bool order_is_unknown(unsigned queue) { return is_behind_gate(&queues[queue].clock); }

uint64_t order_operations(void) { return operations; }

void order_host_may_see(const struct clock *clock) { join(&host, clock); }

void order_host_may_see_queue(struct queue_name name) { join(&host, &queue_of(name)->clock); }

// Any work so far may have been what let a stream through its gate.
static void host_saw(const struct clock *clock) {
    join(&host, clock);
    if (!is_behind_gate(clock)) return;
    for (struct queue *queue = queues; queue < queues + queue_count; queue++) {
        uint64_t seen = clock->ticks[queue - queues];
        join(&host, &queue->clock);
        if (!queue->first_gate || seen < queue->last_gate) continue;
        queue->first_gate = 0;
        gated_count--;
    }
}

void order_host_saw_queue(struct queue_name name) { host_saw(&queue_of(name)->clock); }

void order_host_saw_event(uintptr_t event) {
    const struct event *record = find_event(event);
    if (record) host_saw(&record->clock);
}

void order_host_saw_device(int device) {
    join_barrier(&host, device);
    for (unsigned i = 0; i < queue_count; i++)
        if (queues[i].name.device == device) host_saw(&queues[i].clock);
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

const struct clock *order_host_clock(void) { return &host; }

bool order_host_knows(struct stamp stamp) { return clock_covers(&host, stamp); }

bool order_host_knows_event(uintptr_t event) {
    const struct event *record = find_event(event);
    for (unsigned i = 0; record && i < queue_count; i++)
        if (record->clock.ticks[i] > host.ticks[i]) return false;
    return true;
}

unsigned order_queue_count(void) { return queue_count; }

bool order_has_only_legacy_queue(void) { return !has_other_queue; }

static atomic_bool given_up;

void order_give_up(const char *because) {
    if (!atomic_exchange(&given_up, true))
        summary_caveat("not checked: races, from when the program used %s", because);
}

bool order_is_followed(void) { return !given_up; }
