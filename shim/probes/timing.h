// Times kernels and copies, for the timeline and the audit, by reading the GPU's clock before and after
// each in its own stream. The timing probe does that for launches, and these for other driver calls.
#pragma once

#include "api/call.h"

bool timing_is_on(void);
void timing_before_call(struct call *call);
void timing_after_call(struct call *call);

// Passes on the times that have come in.
void timing_collect(void);
void timing_note_memory(void);
