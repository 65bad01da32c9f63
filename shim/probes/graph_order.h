// Which of a graph's nodes its edges order, and the races between those that they do not.
#pragma once

#include "state/launch.h"

// `nodes` are all of the graph's, and `at` stands for those whose line is not known. NULL if every two are
// ordered, if there are over 512, or if the driver cannot say.
struct graph_order *graph_order_of(CUgraph graph, const CUgraphNode *nodes, size_t count,
                                   const struct stack *at);

// Holds the launch that stands for a kernel's node, and will get its footprints.
void graph_order_set_kernel(struct graph_order *order, size_t node, struct launch *launch);

// Reports the races, once those footprints are known. Both accept NULL.
void graph_order_judge(const struct graph_order *order);
void graph_order_free(struct graph_order *order);
