// The closing table of audit=1: each kernel's launches, time and shapes, and the kernels that never ran.
// Thread-safe.
#pragma once

#include "state/launch.h"

void audit_declare(const char *mangled);
void audit_launch(const struct launch *launch, bool failed);
void audit_time(const struct launch *launch, uint64_t nanoseconds);
void audit_print(void);
