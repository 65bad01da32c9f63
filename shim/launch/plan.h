// The one place that decides how a launch is run: whether to wait, which probes run, and what is forwarded.
#pragma once

#include "launch/pending.h"

// Fills in launch->plan. `ahead` describes the launches before it that may still be running.
void plan_launch(struct launch *launch, struct work_ahead ahead);

// How long the wait after this launch may last.
uint64_t plan_patience(const struct launch *launch);
// That wait has run out.
void plan_note_outlasted(struct launch *launch);
