// Chooses how much of a launch is checked for races.
#pragma once

#include "state/kernel_copy.h"
#include "state/launch.h"

// The parameters for one launch of the copy, and no more than one. If they have a shadow, give it back with
// race_shadow_release().
struct race_parameters race_sample_for(const struct launch *launch, const struct kernel_copy *copy,
                                       const struct context *context);
