// The end of a guarded block's life: by a free, or with its context. Thread-safe.
#pragma once

#include "api/call.h"
#include "state/contexts.h"

// What a free may do without the program's noticing.
struct unnoticed {
    bool may_hold_lock;  // While it waits: nothing is running, and nothing can wait for the host.
    bool may_wait;       // For a kernel in our own stream.
    bool may_use_stream; // That of a stream-ordered free.
};

// May answer the call.
void guard_release(struct call *call, struct unnoticed unnoticed);

// Gives back the memory that freed blocks hold. True if there was any.
bool guard_drain(void);

// Leaves every padded block to CUDA, as if it had no canary.
void guard_forget_padded(void);

// Releases the blocks of a context that has ended. The driver would keep virtual memory for ever.
void guard_end_context(struct context *context);
