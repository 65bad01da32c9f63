// Reads what the checks for races, barriers and masks recorded.
#pragma once

#include "probes/checked_run.h"

// Lists the records that are faults, likely causes first, and returns how many there are.
size_t races_recorded(const struct checked_run *run, bool faulted,
                      const struct race_record *records[RACE_RECORDS]);

// The later site and its memory, in the form that the other findings from inside a kernel have.
struct violation race_as_violation(const struct checked_run *run, const struct race_record *record);
