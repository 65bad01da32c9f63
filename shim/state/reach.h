// Which launches could have reached a block: those that were given it, and those that follow pointers kept in
// memory. Thread-safe.
#pragma once

#include "state/launch.h"

// True if it may reach blocks that none of its arguments points into.
bool launch_follows_pointers(const struct launch *launch);

// The program has copied a device pointer into a __device__ or __constant__ variable.
void reach_note_pointer_in_variable(void);

// Remembers a launch that is about to be forwarded, if it could reach a canary.
void reach_note_launch(struct launch *launch, bool follows_pointers);

// True if something may have written the block without a trace in its `contents`.
bool allocation_may_be_written_unseen(const struct allocation *allocation);

// The launches that come before some kernel of ours.
struct checkpoint {
    uint64_t ended;   // Those up to this number have ended.
    uint64_t latest;  // Those up to this number do too,
    uintptr_t stream; // if they are in this stream. 0 for a stream of our own.
};

// For a kernel that is queued now, after launch number `latest`. `stream` is NULL for one of our own.
struct checkpoint reach_checkpoint(const struct context *context, CUstream stream, uint64_t latest);

struct possible_writers {
    size_t count;
    bool maybe_older; // So could launches that are no longer remembered.
    // The likeliest first, and one for each kernel and line. The rest are NULL.
    struct launch *launches[4];
};

// The launches that could have written to `block` between two checks.
struct possible_writers reach_find_writers(struct range block, struct checkpoint from, struct checkpoint to);
void possible_writers_release(const struct possible_writers *writers);
