// The inspections that are in a stream and not yet known to have finished. Since each follows the
// program's own work there, they are also the record of which launches may still be running.
// Thread-safe.
#pragma once

#include "state/launch.h"

// How long anything of ours waits for the GPU before it lets the program go on.
#define LONGEST_WAIT (200 * MILLISECOND)

// Names an outstanding inspection, or none if 0.
typedef uint64_t inspection_id;

// False if patience runs out or the context faults first.
bool inspection_await(inspection_id id, const struct context *context, uint64_t patience);

bool inspection_has_finished(inspection_id id);
// Notes that nobody will wait for it. While such work runs, whatever comes after may depend on it.
void inspection_abandon(inspection_id id);
bool inspections_abandoned(void);

// Collects the results of those that have finished: all of them, or only the oldest ones.
// Collects nothing once the driver has begun a dump.
void inspections_collect(bool thoroughly);
bool inspections_outstanding(void);

// Gives those that are about to finish a moment to do so.
void inspections_settle(void);

// False if some are still outstanding after LONGEST_WAIT, or if there has been a fault.
bool inspections_await_all(const struct context *context);

// The oldest launch in `context` that is not known to have finished and that `accept` takes.
// `accept` sees them all. The caller releases the launch, as it does that of the next function.
struct launch *inspections_find(const struct context *context,
                                bool (*accept)(struct launch *launch, void *state), void *state);

// The launch that everything is waiting for, and how long nothing has finished. NULL if none.
struct launch *inspections_stalled(uint64_t *duration);

// Forgets the inspections of a context that has faulted or ended.
void inspections_drop(const struct context *context);

enum damage_place { DAMAGE_BEFORE, DAMAGE_AFTER, DAMAGE_FREED };

struct damage {
    enum damage_place place;
    struct range block;
    struct range bytes; // From the first changed byte to the last.
    size_t changed;
    bool has_guard_pages;
    struct launch *launch;        // The writer, if known. The taker releases it.
    const struct stack *found_at; // Otherwise, the call at which a sweep found it, or NULL at exit.
    size_t other_suspects;        // Later launches that shared the check, and could have done it too.
};

bool inspection_take_damage(struct damage *damage);
