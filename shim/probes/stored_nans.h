// Follows a NaN that a kernel made from finite numbers through later kernels, until a copy brings it to the
// host. Only a few of the places that hold it are known, so a copy of other parts is not seen. Thread-safe.
#pragma once

#include "probes/checked_run.h"

// Takes the run's records. `launch` is as for run_report().
void nans_note_run(const struct checked_run *run, const struct launch *launch);

// After a copy or a set that the host has waited for.
void nans_check_download(struct call *call);
