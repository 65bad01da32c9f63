// require_cuda. The first process that is given the option is the judge, and work in it or in any of
// its descendants on this host satisfies it.
#pragma once

#include <stdbool.h>

// As the process starts, after job_join().
void witness_start(void);

// A kernel, copy or allocation was seen. Cheap, and thread-safe.
void witness_work(void);

// True, once, in a judge that is ending with no work seen.
bool witness_found_none(void);
