// What every wrapper does, whichever of the three ways it was reached by.
#pragma once

#include "real/objects.h"

extern const struct call_info call_table[CALL_COUNT];

// A patched static cudart sets this on its way into a wrapper, to say which copy was called.
extern PER_THREAD struct runtime_copy *entered_runtime;

// Runs the hooks before the call, whose request and arguments are filled in. Returns the real function.
void *wrapper_begin(struct call *call, enum call_id id);

// True while the call is still to be forwarded, or forwarded again.
bool wrapper_should_forward(struct call *call);

// Runs the hooks after the call, and returns its status.
int wrapper_end(struct call *call);

// The driver's own function, or NULL.
void *driver_entry(enum call_id id);

// The same, but NULL unless this is a driver call that a runtime call is making.
void *wrapper_inner_driver_entry(enum call_id id);
