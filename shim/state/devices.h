// The devices that the program may use, and whose memory each context's kernels can reach. That is recorded
// from the program's own calls, so it holds whatever guards a block has. Thread-safe.
#pragma once

#include "api/transfer.h"
#include "state/allocations.h"

// 0 until the driver has started.
int devices_visible(void);

// False only if the program is certain to stay on one device, as far as its code shows.
bool devices_may_be_several(void);

// " on device 2", or "" if there is only one, or no context.
struct device_words {
    char text[24];
};
struct device_words on_device(const struct context *context);

void devices_note_peer_access(struct context *user, const struct context *owner, bool enabled);
void devices_note_pool_access(CUmemoryPool pool, CUdevice user, CUmemAccess_flags access);
// Its handle may be that of an earlier one.
void devices_note_new_pool(CUmemoryPool pool);

// True once any device has been given access to another's memory.
bool devices_share_memory(void);

// A bit for each other device that has peer access to the context's memory.
uint64_t devices_with_access_to(const struct context *owner);

enum access_right { MAY_NOT_ACCESS, MAY_ACCESS, ACCESS_UNKNOWN };

// Whether kernels in `user` can read and write a block natively. `pool` is NULL unless it is from one.
enum access_right access_right_to(const struct context *user, const struct context *owner,
                                  enum memory_kind kind, CUmemoryPool pool);

static inline bool is_out_of_reach(const struct context *user, const struct allocation *block) {
    return access_right_to(user, block->context, block->kind, block->pool) == MAY_NOT_ACCESS;
}

// The context whose device memory holds the operand, or NULL.
const struct context *owner_on_device(const struct operand *operand);
