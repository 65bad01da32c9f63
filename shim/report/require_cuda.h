// The option require_cuda. It is checked in the first process that is given it, and work in that process
// or in any of its descendants on this host satisfies it.
#pragma once

#include <stdbool.h>

// As the process starts, after job_join().
void require_cuda_start(void);

// A kernel, copy or allocation was seen. Cheap, and thread-safe.
void require_cuda_note_work(void);

// True, once, if this is the first process and it is ending with no work seen.
bool require_cuda_is_unmet(void);
