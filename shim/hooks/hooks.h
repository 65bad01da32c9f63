// What happens around each intercepted call: check, record, forward, record.
#pragma once

#include "api/call.h"
#include "base/polling.h"
#include "state/process_state.h"

void hooks_before(struct call *call);

// True if the call is to be forwarded again: it ran out of memory and we have since given some back, or a
// kernel that we put in place of the program's could not be launched.
bool hooks_retry(struct call *call);

void hooks_after(struct call *call);

// A program registers its kernels and variables as it loads, whether or not it goes on to use CUDA.
void hooks_register(struct call *call);

// Waits briefly for the GPU and sweeps the canaries, once. exit() does this by itself. It calls CUDA.
void hooks_final_checks(void);

// The last checks and the summary, in a way that lets the process go on if exec() fails. Returns what
// the findings make of exit status 0.
int hooks_before_exec(bool can_call_cuda);

// Prints what is held and the summary, once. Returns the status with which to exit.
int hooks_finish(int status, bool crashed);

void hooks_after_fork(void);

enum trap_outcome {
    NOT_A_TRAP,
    TRAP_LIFTED,
    TRAP_STEPS, // The page is open for this instruction only. Call traps_close_page() after it.
};
// An instruction has met a protected page. These two are signal-safe.
enum trap_outcome hooks_host_faults(struct interrupted_read *access, bool writing, bool can_step);
// A system call is about to use `bytes`. `return_slot` is NULL if they are only a guess.
void hooks_system_call_touches(struct range bytes, bool writing, const uintptr_t *return_slot);
