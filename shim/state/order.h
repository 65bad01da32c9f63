// Happens-before between streams, events and the host, from what the program itself asked for.
// Our own waits never count. Where CUDA leaves room for doubt we assume the order, which can only
// cost a finding; for that reason all host threads count as one host.
//
// The caller holds LOCK_ORDER.
#pragma once

#include "common/common.h"

enum { MOST_QUEUES = 64 };

enum queue_kind { QUEUE_LEGACY, QUEUE_BLOCKING, QUEUE_NON_BLOCKING };

struct queue_name {
    uintptr_t identity;
    int device;
    enum queue_kind kind;
};

// An operation's place: its queue's number, and its count there.
struct stamp {
    unsigned queue;
    uint64_t tick;
};

// For each queue, the last of its operations that is known to come first.
struct clock {
    uint64_t ticks[MOST_QUEUES];
};

static inline bool clock_covers(const struct clock *clock, struct stamp stamp) {
    return clock->ticks[stamp.queue] >= stamp.tick;
}
void clock_join(struct clock *into, const struct clock *from); // Needs no lock.

// Each of these makes the stream's next operation.
struct stamp order_enqueue(struct queue_name name);
// It follows all that these devices have been given, and comes before all that they will be.
struct stamp order_enqueue_between(struct queue_name name, uint64_t devices);
void order_record_event(struct queue_name name, uintptr_t event);
void order_await_event(struct queue_name name, uintptr_t event);
// It waits for a flag or a semaphore, which any work may set, even work that is queued later.
void order_await_unknown(struct queue_name name);

// What comes before the latest operation of `queue`, and that operation.
const struct clock *order_clock(unsigned queue);
// That operation follows a wait for a flag that may not be over, so there is no telling what it is ordered
// after.
bool order_is_unknown(unsigned queue);
// Counts the operations. Needs no lock.
uint64_t order_operations(void);

// The host may learn of these through memory, now or later.
void order_host_may_see(const struct clock *clock);
void order_host_may_see_queue(struct queue_name name);

// The host has learnt that these have finished.
void order_host_saw_queue(struct queue_name name);
void order_host_saw_event(uintptr_t event);
void order_host_saw_device(int device);

void order_forget_stream(uintptr_t identity);
void order_forget_event(uintptr_t event);

// The last tick of `queue` that is certain to finish before the latest operation of `later` starts.
uint64_t order_horizon(unsigned queue, unsigned later);

const struct clock *order_host_clock(void);
bool order_host_knows(struct stamp stamp);
// True too for an event that has no record here.
bool order_host_knows_event(uintptr_t event);
unsigned order_queue_count(void);
// No stream but stream 0 has been used. This needs no lock.
bool order_has_only_legacy_queue(void);

// The program has used something that orders work in a way that we do not see, so no race can be judged
// from now on. These two need no lock.
void order_give_up(const char *because);
bool order_is_followed(void);
