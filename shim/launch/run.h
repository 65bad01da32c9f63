// Carries out a launch's plan around the driver's call.
#pragma once

#include "state/launch.h"

// Plans the launch, and runs what comes before it. May change which kernel `call` forwards.
void run_before(struct call *call, struct launch *launch);

// If a kernel was forwarded in place of the program's, puts the program's back and returns true.
bool run_original_instead(struct call *call, struct launch *launch);

// Follows the launch in its stream, and waits for it if the plan says so.
void run_after(struct call *call, struct launch *launch);

// The call has made its stream wait for a flag, a semaphore or a host function.
void run_note_stall(struct call *call);
