// Divides a kernel at its block barriers, to tell which statements can never run at the same time.
#pragma once

#include "tool/ptx/kernel.h"

// A number for each statement, by statement.index. If two threads of a block have passed equally many block
// barriers, the statements that they are at have the same number. Each is less than kernel.statement_count.
const size_t *find_barrier_intervals(const struct kernel *kernel);
