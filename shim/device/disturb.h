// The `disturb` option, with which hunt shakes out races and reads of stale shared memory.
#pragma once

#include "state/contexts.h"

void disturb_before_launch(struct context *context, CUstream stream);
