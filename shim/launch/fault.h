// Notices that a kernel has faulted, finds out which launch it was, and reports it. Thread-safe.
#pragma once

#include "api/call.h"

// Looks for a fault now, because something of ours has failed to end. `call` is NULL at exit.
void fault_find(struct call *call);

// For the watchdog: if a dump is taking long, reports its fault now, and stays until the dump is written.
void fault_follow_slow_dump(void);
// True from then until the driver has given the error.
bool fault_is_reported_early(void);

// After a driver call: looks if its status or a dump suggests one, and gives a wait the error that it
// would have had natively.
void fault_after_call(struct call *call);

// True if an allocation has failed because of this context's fault, and so left a pointer unset.
bool fault_left_pointer_unset(void);

// With dumps on, the driver reports a failed assertion as it would any other trap. Or the thread runs on, and
// the driver reports its next fault.
int native_status(int status);
