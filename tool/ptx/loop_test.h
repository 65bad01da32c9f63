// Tests all the accesses of a counted loop before it starts.
#pragma once

#include "tool/ptx/counted_loop.h"

// Goes to the label `failed` unless they are all right, for each lane that is here. Otherwise it counts their
// footprints.
void emit_loop_test(struct emitter *e, const struct counted_loop *loop, const char *failed);
