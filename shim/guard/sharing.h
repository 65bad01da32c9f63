// cudaIpc handles for paged blocks, which the driver's own calls refuse. The handle names a socket
// in the owner, which hands the block's memory to a process of the same user that has the handle.
// Most programs that share memory need none of this: see real/program_code.h.
#pragma once

#include "api/call.h"
#include "state/contexts.h"

// Each answers the call if the memory is ours.
void sharing_export(struct call *call);
void sharing_import(struct call *call, struct context *context);

void sharing_after_fork(void);
