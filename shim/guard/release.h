// The parts of a free that this folder's files share.
#pragma once

#include "guard/block.h"

// Waits for the GPU, or fails, exactly as cuMemFree() would. Call without LOCK_GUARD.
CUresult wait_as_free_does(struct context *context);
// Under LOCK_GUARD. A paged block goes into the quarantine. A padded one is left for the driver to free.
void block_end_life(struct block *block);
