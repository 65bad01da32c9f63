// The launches that may still be running, in a queue for each stream. This is bookkeeping only: it makes no
// CUDA call. Thread-safe.
//
// A launch leaves its queue when a marker after it is done, or when a wait of the program's has covered it.
// A marker is any work of ours in the stream. Launches with no marker between them form a batch. After a
// fault, the culprit is in the oldest batch of some stream.
#pragma once

#include "device/device_job.h"
#include "state/launch.h"

struct work_ahead {
    bool any, any_may_block; // In any stream of its device, or of one that this may be waiting for.
    bool any_device_may_block;
    bool any_in_stream;
    size_t marked_in_stream;
    bool batch_is_open;  // The last launch in its stream has no marker yet.
    bool needs_marker;   // This launch must not join that batch.
    bool repeats_kernel; // That batch has a launch of the same kernel.
};
struct work_ahead pending_ahead_of(const struct launch *launch);
// True if a kernel can follow the latest launch of all, with no marker between them. Takes no lock.
bool pending_has_room(const struct context *context, CUstream stream);

// The launch has been forwarded. One with no number stands for something else that can stall its stream.
void pending_add(struct launch *launch);
void pending_note_may_block(struct launch *launch);
// One device's work now waits for another's, so whatever may block holds up them all.
void pending_note_devices_linked(void);

// Counts what has been added, so that a wait can tell which launches came before it.
uint64_t pending_position(void);

// Which queues are meant. A NULL context is any context, and a NULL stream is every stream.
struct streams {
    const struct context *context;
    CUstream stream;
};

// A batch that has no marker yet.
struct open_batch {
    struct launch *last;
    uint64_t since;
    bool stream_is_usable; // This thread can still queue work there.
    bool probes_are_due;   // Their after() steps, which the caller has now taken on.
    // So it has for these earlier launches, which no kernel of ours could follow.
    struct launch *first_late;
};
// Hands over each such batch that ends at or before `position`, and returns how many there are.
size_t pending_open_batches(struct streams which, uint64_t position, struct open_batch *batches, size_t most);
void pending_release_batch(const struct open_batch *batch);
// Closes the batch. With no marker, its launches are known to have ended.
void pending_close_batch(struct launch *last, struct device_job *marker);

// The streams' handles are about to lose their meaning.
void pending_forget_streams(struct streams which);
// Ends the launches of a context that has faulted or ended, as not run.
void pending_drop(const struct context *context);

// Ends the launches whose markers are done. Ends none once the driver has begun a dump.
void pending_collect(void);
bool pending_any(void);
bool pending_any_on(const struct context *context); // On its device.
bool pending_any_marked(void);
bool pending_any_may_block(void);
// Asks about each launch, under the lock.
bool pending_all(bool (*holds)(const struct launch *launch));
// True if a launch outside these streams, or after this position, may be running.
bool pending_any_beyond(struct streams which, uint64_t position);

// The oldest launch with probes that has ended and has not been taken yet, or NULL. The caller releases it.
struct launch *pending_take_ended(void);

// The context's numbered launches, oldest first within each stream: all, or only each stream's oldest batch.
// The caller releases them.
size_t pending_list(const struct context *context, bool oldest_batches, struct launch **launches,
                    size_t most);

// The launch that has been pending longest, which the caller releases.
struct stall {
    struct launch *launch; // NULL if there is none.
    uint64_t duration;     // For how long nothing has ended.
    size_t batch_size;     // It is the first of this many, and any of them could be the one that runs.
    bool is_marked;
    bool stream_is_usable;
    bool may_be_waiting; // Some stream waits for a flag, a host function or other ranks.
};
struct stall pending_stall(void);

void pending_after_fork(void);
