// Finds the instrumented copy that a launch can run, and has it made and loaded if need be.
#pragma once

#include "state/kernel_copy.h"
#include "state/launch.h"

// Why no launch of this kernel can be checked, if none can. Costs next to nothing.
enum unchecked_reason copy_lasting_obstacle(struct kernel *kernel);

// A loaded copy that fits the launch, which the caller releases; or else NULL and the reason. Sets the
// kernel's facts. If `patience` is not 0, the host may be held that long until the context is idle.
struct kernel_copy *copy_choose(const struct launch *launch, uint64_t patience,
                                enum unchecked_reason *reason);

// The variant that most launches on this device use.
struct copy_variant copy_usual_variant(CUdevice device);

// The kernel's marking copy, if that is loaded and can stand for it in any launch. Otherwise asks for it.
CUfunction copy_find_marking(const struct launch *launch);
