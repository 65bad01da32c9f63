// A paged block's virtual memory. Under LOCK_GUARD; none of these calls waits for the GPU.
#pragma once

#include "guard/block.h"

// What `ulimit -v` allows, or SIZE_MAX.
size_t pages_address_limit(void);
// False once the gaps have taken their small share of that.
bool pages_have_addresses(void);

// Reserves addresses and maps `bytes` of fresh memory between two gaps.
CUresult pages_create(struct block *block, size_t bytes);

// The same for memory that `block->extras->memory` names already. The block takes it over, even on failure.
CUresult pages_adopt(struct block *block, size_t bytes);

// Gives the memory back, and keeps the addresses so that any use of them faults.
void pages_unmap(struct block *block);
void pages_unreserve(struct block *block);

// Puts host memory with the same bytes in the place of the block's. This one waits, for a copy in `stream`.
bool pages_move_to_host(struct block *block, CUstream stream);

// Makes the devices in `peers`, and no others but its own, able to reach the block.
void pages_set_peers(struct block *block, uint64_t peers);

// Lets reads, but not writes, run a page past the block.
void pages_add_slack(struct block *block);
void pages_remove_slack(struct block *block);
