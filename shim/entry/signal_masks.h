// A fault on a trap ends the program if its thread has SIGSEGV blocked. So libc's calls that block signals
// leave that one out, and still show the program the masks that it asked for.
#pragma once

#include <signal.h>

// Blocks SIGSEGV in earnest, until the running signal handler returns.
void signal_masks_block_faults(void);
