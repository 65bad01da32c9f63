// What the program has last uploaded to each of its module variables. Thread-safe.
#pragma once

#include "common/range_map.h"

// Notes a copy from host memory at `source`. True if it may hold what the last copy to these bytes held.
bool upload_repeats(struct range variable, uintptr_t source);
