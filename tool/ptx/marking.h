// The marking copy of a kernel (NO_CHECKS in common/instrumentation.h).
#pragma once

#include "tool/ptx/emit.h"

// Why the copy could not be the kernel as it is, or NULL.
const char *marking_obstacle(const struct kernel *kernel);

void write_marking_body(struct emitter *e);
