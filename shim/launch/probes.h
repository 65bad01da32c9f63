// Runs the steps of the probes that a launch's plan names. probes/probe.h says when each comes.
#pragma once

#include "device/device_job.h"
#include "state/launch.h"

void probes_plan(struct launch *launch);
void probes_before(struct launch *launch);
// Returns the last job that any of them queued, for the caller to release, or NULL.
struct device_job *probes_after(struct launch *launch);
// For a launch that others have followed in its stream.
void probes_after_late(struct launch *launch);
void probes_finish(struct launch *launch, bool ran);

// Finishes the launches that have ended. True if there were any.
bool probes_finish_ended(void);
