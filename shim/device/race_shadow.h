// The device memory in which instrumented kernels remember their accesses, to find races: one table of a
// fixed size for each context. Thread-safe.
#pragma once

#include "common/race_records.h"
#include "state/contexts.h"

// Sets parameters->shadow and ->launch for one launch. False if there is no table just now. `may_hold`
// says that the host may wait for it even while work is in flight.
bool race_shadow_take(const struct context *context, bool may_hold, struct race_parameters *parameters);
// That launch is over.
void race_shadow_release(const struct context *context);

// The program has run out of memory. Frees the table for good, if that needs no wait. `context` may be NULL.
bool race_shadow_drain(const struct context *context);
