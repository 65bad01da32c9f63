// A graph keeps the addresses of the tensors that were allocated or freed during its capture. So those
// blocks stay as they are until the last graph or executable graph from that capture is destroyed.
#pragma once

#include "base/stack.h"
#include "guard/block.h"

// These three are under LOCK_GUARD. A tensor has just been allocated:
void keepers_note(struct block *block);
// It is being freed. False if no graph needs it.
bool keepers_keep(struct block *block);
// Its context is ending, so it must end with the live blocks.
void keepers_revive(struct block *block);

void keepers_begin_capture(void);
void keepers_end_capture(CUgraph graph, const struct stack *at);
void keepers_instantiate(CUgraphExec executable, CUgraph graph);
void keepers_destroy_graph(uintptr_t handle, const struct stack *at);
