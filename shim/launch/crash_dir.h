// What goes with a fault's report: the last launches, and the files that crash_dir keeps.
#pragma once

#include "check/check.h"

void remember_launch(struct launch *launch);
RARELY void report_fault(const struct finding *finding);
