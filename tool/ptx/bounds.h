// Checks each access against its bounds.
//
// A region is a stretch of code with one way in and only short branches forward, whose addresses and
// conditions can all be computed at its start. They are, and one branch tests them together, with accesses at
// fixed distances from each other as one range. The region itself stays as it was, so ptxas schedules it as
// it would natively. If the test fails, a second version of the region runs, which tests each access in turn
// (suspects.h).
//
// A counted loop (counted_loop.h) is tested once, before it starts, and then runs as it was, so ptxas can
// unroll it too. If that test fails, a version with regions runs.
#pragma once

#include "tool/ptx/body.h"

const struct bounds_plan *plan_bounds(struct emitter *e);
// Writes the statements of writer->e->function.
void write_checked_body(const struct body_writer *writer, const struct bounds_plan *plan);
