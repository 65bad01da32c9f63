// The latest accesses that each stream has made to allocations. The caller holds LOCK_ORDER.
#pragma once

#include "state/launch.h"
#include "state/order.h"

enum access_kind { ACCESS_COPY, ACCESS_SET, ACCESS_KERNEL, ACCESS_ALLOCATE, ACCESS_FREE };

// A kernel's changes are seen through small windows, spread evenly from the block's first byte to its last.
enum { CHANGE_WINDOWS = 32, CHANGE_WINDOW_BYTES = 64 };

struct access {
    enum access_kind kind;
    bool writes;      // For a kernel: its pointer is not to const.
    uint32_t changed; // For a kernel: a bit for each window that it is known to have changed.
    struct stamp stamp;
    CUstream stream;
    uint64_t allocation;
    struct range block;
    struct range bytes; // For a kernel: the byte that its pointer points to.
    const struct stack *stack;
    const struct call_info *call;
    struct launch *launch;
};

// Fills `windows`, which do not overlap, and returns how many the block has.
size_t change_windows(struct range block, struct range *windows);

void accesses_add(const struct access *access);

// False if every access so far is ordered before the latest operation of `queue`.
bool accesses_any_unordered(unsigned queue);

// The newest access to the same allocation that nothing orders before `access`, and that `accept`
// takes. `access` must be the latest of its stream. NULL if there is none.
const struct access *accesses_find_unordered(const struct access *access,
                                             bool (*accept)(const struct access *earlier,
                                                            const struct access *later));
