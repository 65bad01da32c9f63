// The way in to a cudart that was linked statically, as nvcc does by default.
#pragma once

#include <stdint.h>

// If the object at `address` has a cudart of its own, redirects that copy's entry points to our
// wrappers. Call before any of the object's code runs.
void static_runtime_hook(uintptr_t address);
