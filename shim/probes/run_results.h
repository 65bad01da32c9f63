// Turns what an instrumented kernel recorded into findings and footprints.
#pragma once

#include "probes/checked_run.h"

// Reports its records, one finding for each rule and source line. `launch` is the program's: the run's own,
// or that of its graph. `faulted` says that the context has ended with a fault.
void run_report(const struct checked_run *run, struct launch *launch, bool faulted);

// Adds what the run read and wrote to the footprints of the launch's references.
void run_add_footprints(const struct checked_run *run, struct launch *launch);

// Tell the shadows of its blocks, before the launch and after its footprints, how far it may have written.
void run_expect_writes(const struct checked_run *run);
void run_note_writes(const struct checked_run *run);
