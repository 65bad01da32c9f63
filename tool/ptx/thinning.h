// Leaves out some of the accesses that a costly check would look at.
//
// Each check costs the compiler some milliseconds. A long run of accesses to one root, with no branch or
// barrier between them, is an unrolled loop. If any of its turns goes wrong, the first or the last ones do.
#pragma once

#include "tool/ptx/provenance.h"

// `is_chosen` is by statement.index, for its first access. Keeps as much of both ends of each run as gives
// `wanted` accesses in all, or else two of each end, or one if that is needed to stay within `most`. Returns
// false if later runs had to be left out altogether.
bool thin_out(const struct origins *origins, bool *is_chosen, size_t wanted, size_t most);
