// NVRTC and nvJitLink make cubins that hold no PTX, unless they are asked for line information. So we ask.
// That changes no instruction.
#pragma once

#include <stdint.h>

// The code at `caller` has looked up `function`. Returns our wrapper for it, or else `function`.
void *runtime_compiler_wrapper(const char *name, void *function, uintptr_t caller);

// CuPy's own cache holds cubins from runs without us, so a Python process is given one of ours.
void runtime_compilers_start(void);
