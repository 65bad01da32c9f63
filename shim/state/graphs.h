// Executable graphs: the kernels, copies and sets that each launch of one will run.
#pragma once

#include "state/host_buffer.h"
#include "state/launch.h"

// Remember the line of the node that a call has just added, or captured if it did.
void graphs_note_added(struct call *call);
void graphs_note_captured(struct call *call);
// NULL if it is not known.
const struct stack *graphs_origin(CUgraphNode node);

// Before a call that allocates host memory, and so could be given a buffer that a recent node still names.
void graphs_look_at_host_buffers(struct call *call);
// Before a launch. The buffer's fate is BUFFER_LIVE if none is gone.
struct host_buffer graphs_find_gone_buffer(struct call *call, CUgraphExec executable,
                                           const struct stack **copied_at);

// Reads the nodes of `source` into the record of `executable`, replacing any that it had.
void graphs_set(CUgraphExec executable, CUgraph source, const struct stack *at);
// `work` is what graphs_node_work() made of the change.
void graphs_set_node(const struct graph_request *change, struct launch *work, const struct stack *at);
void graphs_destroy(CUgraphExec executable);

// False unless the node is a copy or a set.
bool graphs_node_transfer(CUgraphNode node, struct transfer *transfer);

// What a node that is being added or changed will run, or NULL if it is of another kind.
struct launch *graphs_node_work(const struct graph_request *change);

// True if it has event, semaphore or host nodes, which order work outside the graph.
bool graphs_signal_outside(CUgraphExec executable);

// A launch that refers to the allocations of all the graph's nodes.
struct launch *graphs_launch(CUgraphExec executable);

// Visits the enabled nodes, under the lock, until `visit` returns false.
void graphs_visit(CUgraphExec executable, bool (*visit)(struct launch *node, void *state), void *state);

// True if the graph has changed, or memory has been freed, since the last time this was asked.
bool graphs_need_recheck(CUgraphExec executable);
