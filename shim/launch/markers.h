// Puts markers into the program's streams, so that pending.h can tell which launches have ended.
// Thread-safe.
#pragma once

#include "launch/pending.h"

// Runs the probes' after() steps, and closes the launch's batch. Returns the marker, for the caller to
// release, or NULL.
struct device_job *mark_launch(struct launch *launch);

// Closes the open batch of the stream that the current call names. A NULL context is any.
void mark_stream(const struct context *context, CUstream stream, enum marker_kind kind);

// For MARKER_IN_LAUNCH. Before the launch is forwarded, this gives its marking copy the arguments, or else
// marks the stream and leaves the program its own kernel.
void carry_marker(struct launch *launch);
// After any launch has been forwarded. Closes the batch before it, if it carried the marker.
void count_carried_marker(struct launch *launch, bool was_launched);

// A wait of the program's has shown that the work in these streams is over, up to `position`.
void mark_after_wait(struct streams which, uint64_t position);

// Marks every stream and waits. False if some launch is still running after `patience`, or has faulted.
bool mark_and_await_all(uint64_t patience);
