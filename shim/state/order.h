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

// Each of these makes the stream's next operation.
struct stamp order_enqueue(struct queue_name name);
void order_record_event(struct queue_name name, uintptr_t event);
void order_await_event(struct queue_name name, uintptr_t event);

// The host has learnt that these have finished.
void order_host_saw_queue(struct queue_name name);
void order_host_saw_event(uintptr_t event);
void order_host_saw_device(int device);

void order_forget_stream(uintptr_t identity);
void order_forget_event(uintptr_t event);

// The last tick of `queue` that is certain to finish before the latest operation of `later` starts.
uint64_t order_horizon(unsigned queue, unsigned later);

bool order_host_knows(struct stamp stamp);
unsigned order_queue_count(void);

// The program has used something that orders work in a way that we do not see, so no race can be judged
// from now on. These two need no lock.
void order_give_up(const char *because);
bool order_is_followed(void);
