// The driver numbers the grids of a context in the order that they are launched, and a dump gives the number
// of the one that faulted unless its warp had exited. Counting along tells two launches of one kernel apart.
// Thread-safe.
#pragma once

#include "common/common.h"

struct grid_count {
    uint32_t certain;  // The program's launches, and ours.
    uint32_t possible; // The driver carries out some copies and sets with a kernel of its own.
};

// Counts a launch, and returns the count with it.
struct grid_count grids_count_launch(void);
void grids_count_possible(size_t count);

// The grid that was launched at `count` had this number.
void grids_learn_id(struct grid_count count, uint64_t id);

// False if the grid that was launched at `count` cannot be the one with this number.
bool grid_may_have_id(struct grid_count count, uint64_t id);
