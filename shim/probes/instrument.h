// Checking inside kernels: an instrumented copy runs in place of the program's kernel.
#pragma once

#include "report/finding.h"
#include "state/launch.h"

// Chooses the copy. It comes before the rest of the plan, which depends on what the kernel's PTX shows.
// `may_hold` says that the program could not notice a wait for the work in flight, and `ahead_may_block` that
// such a wait might not end.
void instrument_choose(struct launch *launch, bool may_hold, bool ahead_may_block);

// The options let a copy run in place of this kernel, and no debugger is looking.
bool instrument_may_replace(const struct launch *launch);

// Reports what has been recorded by kernels that are not known to have ended. Calls no CUDA.
void instrument_report_unfinished(void);

// Adds what is known of the barriers at which the threads of an unfinished launch wait. Calls no CUDA.
void instrument_note_waiting(const struct launch *launch, struct finding *finding);

// The program has run out of device memory. True if we have given some back. `context` may be NULL.
bool instrument_give_memory_back(struct context *context);

void instrument_after_fork(void);
