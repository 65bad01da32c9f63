// A graph keeps the addresses of the tensors that were allocated or freed during its capture. So those
// blocks stay as they are until the last graph or executable graph from that capture is destroyed.
#pragma once

#include "base/stack.h"
#include "guard/block.h"

// These three are under LOCK_GUARD. A tensor has just been allocated:
void graph_pins_note(struct block *block);
// It is being freed. False if no graph needs it.
bool graph_pins_keep(struct block *block);
// Its context is ending, so it must end with the live blocks.
void graph_pins_end_context(struct block *block);

void graph_pins_begin_capture(void);
void graph_pins_end_capture(CUgraph graph, const struct stack *at);
void graph_pins_instantiate(CUgraphExec executable, CUgraph graph);
void graph_pins_destroy_graph(uintptr_t handle, const struct stack *at);
