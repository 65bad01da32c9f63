// How a kernel's threads synchronize, as far as the checks for races follow it.
#pragma once

#include "tool/ptx/access.h"

// All the threads of the block that have not exited meet here.
bool is_block_barrier(const struct statement *statement);
// As __syncthreads() gives. All threads of the block must run the same one.
bool is_aligned_barrier(const struct statement *statement);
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

bool is_fence(const struct statement *statement);
// A plain load or store with a cache operator, as older code has in place of a relaxed one.
bool bypasses_first_cache(const struct statement *statement);
bool is_cluster_barrier(const struct statement *statement);
// At a named barrier or an mbarrier. A wait at an mbarrier has a predicate for its result, which says if it
// is over.
bool is_wait(const struct statement *statement);
bool is_arrival(const struct statement *statement);
// An access to the counter of grid.sync(), whose address the driver provides.
bool is_in_grid_sync(const struct statement *statement);

// Beside block barriers and warp syncs, a thread's clock counts one more kind of synchronization, which
// divides its run into phases. The other kinds are treated as flags (flags.h).
struct phases {
    enum { NO_PHASES, GRID_PHASES, CLUSTER_PHASES, WAIT_PHASES } kind;
    bool *ends_phase;       // By statement.index.
    bool shares_in_cluster; // Blocks reach each other's shared memory.
};

struct phases find_phases(const struct kernel *kernel);
