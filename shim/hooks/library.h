// What happens around a call of cuBLAS, NCCL or another library. The CUDA calls that the library makes
// meanwhile are calls of their own, as they would be if we did not see this one.
#pragma once

#include "state/library_call.h"

// The call's info, copy, form and values are filled in.
void library_before(struct library_call *call);
void library_after(struct library_call *call);
