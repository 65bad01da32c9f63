// An inspection as this folder builds and sends it.
#pragma once

#include "device/errand.h"
#include "guard/block.h"
#include "guard/pending.h"

enum { MOST_PASSENGERS = 64 };

// Launches that nobody waited for, and that share the next receipt in their stream. The program's own
// kernels are among them only once each, and with nothing to check, so a dump still singles one out.
struct passengers {
    size_t count;
    const struct kernel *kernels[MOST_PASSENGERS];
    struct launch *launches[MOST_PASSENGERS];
};

struct inspection {
    inspection_id id;
    struct errand *errand;
    struct context *context;
    enum band_task task;
    bool abandoned;
    uint64_t started, sent;
    struct launch *launch;
    struct passengers passengers;
    const struct stack *at;
    TAILQ_ENTRY(inspection) in_order;
    size_t count;
    struct band bands[MOST_BANDS];
    struct target {
        struct block *block;
        enum damage_place place;
        struct range user; // The block may be freed, or even reused, before the result is in.
    } targets[MOST_BANDS];
};

// Under LOCK_GUARD.
struct inspection *inspection_new(struct context *context, enum band_task task, const struct stack *at);
void inspection_discard(struct inspection *inspection, bool ran);

// Adds the launch's blocks to `*inspection`, which is made if there are any and it is NULL.
void inspection_add_checks(struct inspection **inspection, const struct launch *launch);
// The most bands that would add.
size_t inspection_bands_for(const struct launch *launch);
// Makes `checks`, or an empty inspection if that is NULL, the launch's own.
struct inspection *inspection_after(struct launch *launch, struct inspection *checks);
// Call without LOCK_GUARD: a launch can block while its stream's queue is full. If it is sent, the
// passengers that wait in `boarding` go with it.
inspection_id inspection_send(struct inspection *inspection, CUstream stream, struct passengers *boarding);

// Those that have no receipt to share yet. Changed under both LOCK_WINDOW and LOCK_GUARD.
extern struct passengers waiting_passengers;
// The canaries that they could reach, or NULL. Under the same locks.
extern struct inspection *passengers_check;
