// A marker in a stream costs about as much as a short kernel. So a kernel that a loop launches again and
// again is replaced by its marking copy, which has no checks, and whose first thread does the marker's work
// for the launches before it. Thread-safe.
#pragma once

#include "state/launch.h"

// NULL until the kernel has been launched often and its copy has been loaded. It waits for neither.
CUfunction marking_copy_for(const struct launch *launch);

// A copy may have been unloaded, or may no longer have its kernel's attributes.
void marking_copies_forget(void);
