// What others need to know of the probe in page_traps.c.
#pragma once

#include "state/launch.h"

// True if the host's touch of any memory that this launch can reach would now meet a trap.
bool page_traps_cover(const struct launch *launch);
