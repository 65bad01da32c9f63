// Paints canaries and poison, and checks them, with errands in the program's own streams.
// The errand after a launch also proves that the launch has finished. Thread-safe.
#pragma once

#include "state/launch.h"

// How long anything of ours waits for the GPU before it lets the program go on.
#define LONGEST_WAIT (200 * MILLISECOND)

// Names an outstanding inspection, or none if 0.
typedef uint64_t inspection_id;

// Before a launch: paints what is due, and unmaps what has been freed.
void inspection_prepare(const struct launch *launch);

// After a launch: checks the blocks that it can reach. `launch` has no number if it only marks
// a place where the stream may stall.
inspection_id inspection_follow(struct launch *launch);

// False if patience runs out or the context faults first.
bool inspection_await(inspection_id id, const struct context *context, uint64_t patience);

// Notes that nobody will wait for it. While such work runs, whatever comes after may depend on it.
void inspection_abandon(inspection_id id);
bool inspections_abandoned(void);

// Collects the results of those that have finished: all of them, or only the oldest ones.
// Collects nothing once the driver has begun a dump.
void inspections_collect(bool thoroughly);
bool inspections_outstanding(void);

// Gives those that are about to finish a moment to do so.
void inspections_settle(void);

// The oldest launch in `context` that is not known to have finished and that `accept` takes.
// The caller releases it.
struct launch *inspections_find(const struct context *context,
                                bool (*accept)(struct launch *launch, void *state), void *state);

// Waits a while for what is outstanding, then checks every block of the context.
void inspection_sweep_context(struct context *context, const struct stack *at);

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
};

bool inspection_take_damage(struct damage *damage);

// For this folder: checks one block, which the caller uses, if any kernel may have touched it.
// With a stream, the check is queued there; without, it is waited for. Call without the lock.
struct block;
void inspection_sweep_block(struct block *block, CUstream stream, const struct stack *at);
