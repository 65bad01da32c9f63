// What happens around each intercepted call: check, record, forward, record.
#pragma once

#include "api/call.h"

void hooks_before(struct call *call);

// True if the call ran out of memory and we have since given some back.
bool hooks_retry(struct call *call);

void hooks_after(struct call *call);

// A program registers its kernels and variables as it loads, whether or not it goes on to use CUDA.
void hooks_register(struct call *call);

// The innermost call that this thread is in, or NULL.
extern PER_THREAD struct call *current_call;

// Prints what is held and the summary, once. Returns the status with which to exit.
int hooks_finish(int status, bool crashed);

void hooks_after_fork(void);

// Reports any fault of the kernels that outlasted their wait. For just before another finding.
void settle_earlier_work(void);

// True once this process has made a CUDA call.
bool hooks_cuda_used(void);

// The program has been told to stop. Names the kernel that it was stuck behind, if any.
void hooks_interrupted(void);

// The host is about to touch `bytes`. Springs any traps there, and returns true if it did.
// `capture(where)` gives the stack.
bool hooks_host_touches(struct range bytes, bool writing, const struct stack *(*capture)(const void *where),
                        const void *where);

// Set as the process starts: whether a fault on a trap would reach hooks_host_touches().
extern bool (*hooks_can_catch_faults)(void);
