#include "probes/checked_graphs.h"

#include "base/lock.h"
#include "common/options.h"
#include "probes/copy_choice.h"
#include "probes/graph_order.h"
#include "real/driver.h"
#include "state/budget.h"
#include "state/coverage.h"
#include "state/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

struct checked_graph {
    struct range key;
    enum unchecked_reason obstacle;
    CUgraph clone;             // The program may destroy or change the graph that it instantiated.
    struct graph_order *order; // Until its first checked launch.
    bool has_copies;
    size_t next_node; // In a large graph, the nodes take turns.
    size_t count;
    struct checked_node {
        CUgraphNode in_source, in_clone;
        const struct stack *origin;
        size_t index; // Among all of the graph's nodes.
    } nodes[];
};

static struct range_map graphs; // Under LOCK_CHECKED_GRAPHS.
static atomic_int graphs_with_copies;

static struct checked_graph *find(CUgraphExec executable) {
    return range_map_find(&graphs, range_at((uintptr_t)executable));
}

static bool update(CUgraphExec executable, CUgraph graph) {
    return driver.cuGraphExecUpdate_v2(executable, graph, &(CUgraphExecUpdateResultInfo){0}) == CUDA_SUCCESS;
}

static void set_has_copies(struct checked_graph *graph, bool has_copies) {
    graphs_with_copies += has_copies - graph->has_copies;
    graph->has_copies = has_copies;
}

void checked_graph_restore(CUgraphExec executable) {
    if (!graphs_with_copies) return;
    HOLD(LOCK_CHECKED_GRAPHS);
    struct checked_graph *graph = find(executable);
    if (graph && graph->has_copies && update(executable, graph->clone)) set_has_copies(graph, false);
}

void checked_graph_forget(CUgraphExec executable) {
    HOLD(LOCK_CHECKED_GRAPHS);
    struct checked_graph *graph = find(executable);
    if (!graph) return;
    range_map_remove(&graphs, graph);
    set_has_copies(graph, false);
    if (graph->clone) driver.cuGraphDestroy(graph->clone);
    graph_order_free(graph->order);
    free(graph);
}

// Programs do this to each node before each launch, so a large graph is not searched.
static bool change_clone(const struct graph_request *change) {
    HOLD(LOCK_CHECKED_GRAPHS);
    const struct checked_graph *graph = find(change->executable);
    if (!graph || graph->obstacle || !change->kernel || graph->count > MOST_CHECKED_NODES) return false;
    // The first version of the struct is shorter, and then `func` is set.
    CUDA_KERNEL_NODE_PARAMS parameters = {0};
    memcpy(&parameters, change->kernel,
           change->kernel->func ? sizeof(CUDA_KERNEL_NODE_PARAMS_v1) : sizeof parameters);
    for (const struct checked_node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->in_source == change->node)
            return driver.cuGraphKernelNodeSetParams_v2(node->in_clone, &parameters) == CUDA_SUCCESS;
    return false;
}

void checked_graph_change_node(const struct graph_request *change) {
    if (!change_clone(change)) checked_graph_forget(change->executable);
}

// False if the node runs no kernel. A library's kernel is named by its CUkernel, as in a launch.
static bool read_node(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
    CUgraphNodeType type;
    if (driver.cuGraphNodeGetType(node, &type) || type != CU_GRAPH_NODE_TYPE_KERNEL ||
        driver.cuGraphKernelNodeGetParams_v2(node, parameters))
        return false;
    if (parameters->kern) parameters->func = (CUfunction)parameters->kern;
    return true;
}

// The program can change other kinds of node by calls that we do not follow, and an update would undo that.
static bool can_be_updated(const CUgraphNode *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_GRAPH;
        driver.cuGraphNodeGetType(nodes[i], &type);
        if (type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_MEMCPY &&
            type != CU_GRAPH_NODE_TYPE_MEMSET && type != CU_GRAPH_NODE_TYPE_HOST &&
            type != CU_GRAPH_NODE_TYPE_EMPTY)
            return false;
    }
    return true;
}

static void list_nodes(struct checked_graph *graph, const CUgraphNode *nodes, size_t count,
                       const struct stack *at) {
    for (size_t i = 0; i < count; i++) {
        CUDA_KERNEL_NODE_PARAMS parameters;
        struct kernel *kernel = read_node(nodes[i], &parameters) ? kernel_of(parameters.func) : NULL;
        if (!kernel) continue;
        enum unchecked_reason obstacle =
            kernel->selected ? copy_lasting_obstacle(kernel) : UNCHECKED_FILTERED;
        const struct stack *origin = graphs_origin(nodes[i]);
        if (obstacle)
            graph->obstacle = obstacle;
        else
            graph->nodes[graph->count++] = (struct checked_node){nodes[i], NULL, origin ? origin : at, i};
    }
}

// A graph that kernels may launch would run our copies without us.
static enum unchecked_reason clone_source(struct checked_graph *graph, CUgraph source,
                                          const struct stack *at) {
    cuuint64_t flags = 0;
    driver.cuGraphExecGetFlags((CUgraphExec)graph->key.start, &flags);
    if (options.instrument == INSTRUMENT_AUTO &&
        !budget_grants((struct sample_key){clone_source, .site = at}))
        return UNCHECKED_BUDGET;
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH || driver.cuGraphClone(&graph->clone, source)) {
        graph->clone = NULL;
        return UNCHECKED_GRAPH;
    }
    for (struct checked_node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (driver.cuGraphNodeFindInClone(&node->in_clone, node->in_source, graph->clone))
            return UNCHECKED_GRAPH;
    return UNCHECKED_NOT;
}

void checked_graph_set(CUgraphExec executable, CUgraph source, const struct stack *at) {
    checked_graph_forget(executable);
    uint64_t start = clock_now();
    size_t count = 0;
    driver.cuGraphGetNodes(source, NULL, &count);
    CUgraphNode *nodes = calloc(count + 1, sizeof(CUgraphNode));
    struct checked_graph *graph = calloc(1, sizeof *graph + count * sizeof *graph->nodes);
    if (nodes && graph && count && driver.cuGraphGetNodes(source, nodes, &count) == CUDA_SUCCESS) {
        *graph = (struct checked_graph){range_at((uintptr_t)executable), UNCHECKED_GRAPH};
        list_nodes(graph, nodes, count, at);
        if (graph->count)
            graph->obstacle =
                can_be_updated(nodes, count) ? clone_source(graph, source, at) : UNCHECKED_GRAPH;
        if (!graph->obstacle) graph->order = graph_order_of(source, nodes, count, at);
        HOLD(LOCK_CHECKED_GRAPHS);
        if (range_map_insert(&graphs, graph)) graph = NULL;
    }
    if (graph) graph_order_free(graph->order);
    free(graph);
    free(nodes);
    budget_charge(clock_now() - start);
}

enum unchecked_reason checked_graph_obstacle(CUgraphExec executable) {
    HOLD(LOCK_CHECKED_GRAPHS);
    const struct checked_graph *graph = find(executable);
    return graph ? graph->obstacle : UNCHECKED_GRAPH;
}

static struct launch *launch_of_node(const struct launch *whole, const struct checked_node *node,
                                     const CUDA_KERNEL_NODE_PARAMS *parameters) {
    struct launch *launch = graphs_node_work(&(struct graph_request){.kernel = parameters});
    if (!launch) return NULL;
    CUkernelNodeAttrValue cooperation = {.cooperative = 0};
    driver.cuGraphKernelNodeGetAttribute(node->in_clone, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &cooperation);
    launch->cooperative = cooperation.cooperative;
    launch->context = whole->context;
    launch->stream = whole->stream;
    launch->stack = node->origin;
    return launch;
}

static struct checked_run *new_run(struct launch *launch) {
    if (!launch || !launch->kernel || !launch->arguments_are_whole) return NULL;
    enum unchecked_reason reason = copy_lasting_obstacle(launch->kernel);
    struct kernel_copy *copy = reason ? NULL : copy_choose(launch, 0, &reason);
    if (!copy) coverage_note(launch->kernel, reason);
    return copy ? checked_run_new(launch, copy, launch->context, true) : NULL;
}

static struct checked_run *put_copy(const struct launch *whole, const struct checked_node *node,
                                    CUgraph changed) {
    CUDA_KERNEL_NODE_PARAMS parameters;
    CUgraphNode target;
    if (!read_node(node->in_clone, &parameters) ||
        driver.cuGraphNodeFindInClone(&target, node->in_clone, changed))
        return NULL;
    struct launch *launch = launch_of_node(whole, node, &parameters);
    struct checked_run *run = new_run(launch);
    launch_release(launch);
    if (!run) return NULL;
    parameters.func = run->copy->function;
    parameters.kern = NULL;
    parameters.ctx = NULL;
    parameters.kernelParams = run->arguments;
    parameters.extra = NULL;
    if (driver.cuGraphKernelNodeSetParams_v2(target, &parameters) == CUDA_SUCCESS) return run;
    checked_run_free(run);
    return NULL;
}

size_t checked_graph_prepare(struct launch *launch, struct checked_run *runs[MOST_CHECKED_NODES]) {
    HOLD(LOCK_CHECKED_GRAPHS);
    USE_CONTEXT(launch->context->handle);
    struct checked_graph *graph = find(launch->graph);
    CUgraph changed;
    if (!graph || graph->obstacle || driver.cuGraphClone(&changed, graph->clone)) return 0;
    size_t count = 0;
    for (size_t i = 0; i < smaller(graph->count, MOST_CHECKED_NODES); i++) {
        const struct checked_node *node = &graph->nodes[graph->next_node++ % graph->count];
        if (!(runs[count] = put_copy(launch, node, changed))) continue;
        if (graph->order) graph_order_set_kernel(graph->order, node->index, runs[count]->launch);
        count++;
    }
    // An update that changes nothing shows that the way back is open.
    if (count && update(launch->graph, graph->clone) && update(launch->graph, changed)) {
        set_has_copies(graph, true);
        launch->graph_order = graph->order;
        graph->order = NULL;
    } else if (count) {
        graph->obstacle = UNCHECKED_GRAPH;
        while (count) checked_run_free(runs[--count]);
    }
    driver.cuGraphDestroy(changed);
    return count;
}
