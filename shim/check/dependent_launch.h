// The rule for a programmatic dependent launch that reads what its predecessor may still be writing.
#pragma once

#include "check/violation.h"

// `line` has the read. `read` is the footprint of reads that come before any wait for `earlier`.
bool check_dependent_read(const struct line_violations *line, struct range read, const struct launch *earlier,
                          struct finding *finding);
