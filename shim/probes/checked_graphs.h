// Checks the kernels inside a graph. For one launch, the program's own executable graph is updated to run
// their instrumented copies, and afterwards updated back. So it keeps its handle, flags and order.
// Thread-safe.
#pragma once

#include "probes/checked_run.h"

enum { MOST_CHECKED_NODES = 128 };

// The program has instantiated or updated `executable` from `source`.
void checked_graph_set(CUgraphExec executable, CUgraph source, const struct stack *at);
// It has changed one node. Unless that is a kernel's, in a small graph, the graph is checked no more.
void checked_graph_change_node(const struct graph_request *change);
// It has been destroyed.
void checked_graph_forget(CUgraphExec executable);

// Puts the original kernels back, if need be. Call it before the program launches or changes the graph.
void checked_graph_restore(CUgraphExec executable);

// Why none of its kernels can be checked, if none can.
enum unchecked_reason checked_graph_obstacle(CUgraphExec executable);

// Puts in the copies for this launch, and returns how many runs it stored. The context must be idle.
size_t checked_graph_prepare(struct launch *launch, struct checked_run *runs[MOST_CHECKED_NODES]);
