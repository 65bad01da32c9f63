// What happens around a call of cuBLAS, NCCL or another library. The CUDA calls that the library makes
// meanwhile are calls of their own, as they would be if we did not see this one.
#pragma once

#include "state/library_call.h"

// For a call whose routine and copy are known.
void library_before(struct library_call *call);
// For those, and for any other that fails or is to be logged.
void library_after(struct library_call *call);
