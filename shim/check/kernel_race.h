// The rules for races, barriers and masks within one launch.
#pragma once

#include "check/violation.h"
#include "common/race_records.h"

// `line` has one record, with the later site and, for a race, the memory. Findings about one pair of source
// lines have the same device_line, in either order.
bool check_kernel_race(struct line_violations line, const struct race_record *record,
                       struct finding *finding);

// For a launch that does not end: adds a note for each barrier at which threads are known to wait.
void note_waiting_threads(struct finding *finding, const struct launch *launch,
                          const struct kernel_copy *copy, const struct race_log *log);
