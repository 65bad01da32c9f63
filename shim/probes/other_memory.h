// Follows what an instrumented launch does to its module's variables, and to blocks that it was not given.
#pragma once

#include "probes/checked_run.h"

// Gives the run's launch its `other_memory`, if it has any, before it is forwarded.
void other_memory_list(const struct checked_run *run);

// Once the run is over.
void other_memory_add_footprints(const struct checked_run *run);
