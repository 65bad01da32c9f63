// Which other devices can reach a paged block. Natively a kernel needs peer access and a copy does not, but
// virtual memory has one kind of access for both. So a block is lent to the devices of a copy until that has
// ended. Thread-safe.
#pragma once

#include "guard/block.h"

// Under LOCK_GUARD. Opens the block to the devices that should reach it now, and to no others.
void peers_update(struct block *block);
// The same for every block, once peer access has changed or a context has ended.
void peers_update_all(void);

// Before a copy or a set is forwarded. A graph's, whose `call` is captured or adds a node, keeps its loan.
void peers_lend(struct call *call, const struct transfer *transfer);
// After the call.
void peers_follow_copies(struct call *call);

// Before a launch: ends the loans whose copies are over. Returns a pointer argument that its kernel can
// reach only because one is not, or NULL.
const struct reference *peers_end_loans(const struct launch *launch);
