// How a kernel's threads synchronize, as far as the checks for races follow it.
#pragma once

#include "tool/ptx/access.h"

// All the threads of the block that have not exited meet here.
bool is_block_barrier(const struct statement *statement);
// Lanes of a warp meet here. Shuffles, votes and matrix instructions count: PTX promises no order for memory
// at them, but the lanes do wait for each other, and programs rely on it.
bool is_warp_sync(const struct statement *statement);
// Of such a statement. NULL if it is for the whole warp and names no mask.
const struct operand *warp_sync_mask(const struct statement *statement);
// It is for the whole warp, whatever the registers hold.
bool has_full_mask(const struct statement *statement);
// bar.arrive, or a barrier for a given number of threads.
bool is_named_barrier(const struct statement *statement);

// Kernels that have one give their warps different work, and those meet at different barriers on purpose.
bool gives_warps_roles(const struct statement *statement);

enum {
    IN_SHARED = 1,
    IN_GLOBAL = 2,
    // In place of IN_GLOBAL, if all that the thread has seen is an atomic counter, in a kernel with no fence.
    // That does not make what other blocks wrote visible, so reads can still be judged.
    AFTER_COUNTER = 4,
};

// By statement.index: the spaces in which a thread that reaches the statement may have been ordered after
// another thread in a way that is not followed, such as by a flag, a lock, an mbarrier or a named barrier.
// For shared memory that lasts until the next block barrier, and for global memory for good.
const uint8_t *find_unfollowed_order(const struct kernel *kernel);
