// The summary's account of which kernels and launches were checked inside, and why the others were not.
// Thread-safe.
#pragma once

#include "common/instrument_wire.h"
#include "state/kernels.h"

// Counts one launch of `kernel`, which is NULL for a graph.
void coverage_count(struct kernel *kernel, enum unchecked_reason reason);
// Only notes what became of a kernel, such as one inside a graph.
void coverage_note(struct kernel *kernel, enum unchecked_reason reason);

// What the worker or the driver said of it.
void coverage_set_detail(struct kernel *kernel, const char *detail);

// Adds the lines to the summary.
void coverage_summarize(void);
void coverage_forget(void);
