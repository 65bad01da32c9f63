// The rule for a grid that was rounded down.
#pragma once

#include "check/check.h"

// The argument through which a finished launch's stores to this block have that shape, or NULL.
const struct reference *short_grid_output(const struct launch *launch, struct range block);

// They have, nothing has written the rest of the block, and `call` has copied `downloaded` to the host.
bool check_short_grid(struct call *call, const struct launch *launch, const struct allocation *block,
                      struct range downloaded, struct finding *finding);
