#include "state/graphs.h"

#include "base/arena.h"
#include "base/lock.h"
#include "real/driver.h"

#include <stdlib.h>

struct origin {
    struct range node;
    const struct stack *stack;
    struct host_buffer host;
};

struct node {
    CUgraphNode handle; // The program's name for it: that of the child graph, for a node inside one.
    bool disabled;
    bool in_child;
    struct launch *work;
    struct host_buffer host;
};

struct graph {
    struct range key;
    struct node *nodes;
    size_t count, capacity;
    struct node **by_handle; // Made on demand, and dropped when a node comes or goes.
    size_t next_to_change;   // Programs tend to go through the nodes in order.
    bool anonymous;          // After an update, the handles that the program uses are not those in `nodes`.
    bool lost_track;         // Some node is switched off, and we cannot say which.
    bool signals_outside;
    bool has_host_buffers;
    bool changed;
    uint64_t frees_at_check;
    struct launch *whole; // Refers to what all the nodes refer to. Made on demand.
};

static struct range_map origins;
static struct range_map graphs;

static struct origin *latest_host_copies[64];

static void note_origin(CUgraphNode node, const struct stack *stack, struct host_buffer host) {
    static size_t host_copies;
    HOLD(LOCK_GRAPHS);
    struct origin *origin = range_map_find(&origins, range_at((uintptr_t)node));
    if (!origin && (origin = arena_take(sizeof *origin))) {
        origin->node = range_at((uintptr_t)node);
        range_map_insert(&origins, origin);
    }
    if (!origin) return;
    origin->stack = stack;
    origin->host = host;
    if (host.address) latest_host_copies[host_copies++ % COUNT_OF(latest_host_copies)] = origin;
}

static struct host_buffer host_buffer_of_change(const struct graph_request *change) {
    struct transfer transfer = {0};
    transfer_of_node(change, &transfer);
    return host_buffer_of(&transfer);
}

void graphs_note_added(struct call *call) {
    note_origin(*call->request.graph.node_out, call_stack(call), host_buffer_of_change(&call->request.graph));
}

const struct stack *graphs_origin(CUgraphNode node) {
    HOLD(LOCK_GRAPHS);
    const struct origin *origin = range_map_find(&origins, range_at((uintptr_t)node));
    return origin ? origin->stack : NULL;
}

void graphs_note_captured(struct call *call) {
    CUstreamCaptureStatus status;
    const CUgraphNode *last = NULL;
    size_t count = 0;
    if (!call->captured) return;
    CUresult result =
        DRIVER_HAS(cuStreamGetCaptureInfo_v3)
            ? driver.cuStreamGetCaptureInfo_v3(call->stream, &status, NULL, NULL, &last, NULL, &count)
            : driver.cuStreamGetCaptureInfo_v2(call->stream, &status, NULL, NULL, &last, &count);
    if (result != CUDA_SUCCESS || count != 1) return;
    struct transfer transfer;
    bool copies = call->request.action == TRANSFER && transfer_at(&call->request.transfer, 0, &transfer);
    note_origin(*last, call_stack(call), copies ? host_buffer_of(&transfer) : (struct host_buffer){0});
}

static uintptr_t end_of_programs_frames(struct call *call) {
    return (uintptr_t)call_outermost(call)->return_slot;
}

void graphs_look_at_host_buffers(struct call *call) {
    HOLD(LOCK_GRAPHS);
    if (!*latest_host_copies) return;
    FOR_EACH_ITEM (origin, latest_host_copies) {
        if (*origin) host_buffer_look(&(*origin)->host, end_of_programs_frames(call));
    }
}

static struct graph *find(CUgraphExec executable) {
    return range_map_find(&graphs, range_at((uintptr_t)executable));
}

static void mark_changed(struct graph *graph) {
    graph->changed = true;
    launch_release(graph->whole);
    graph->whole = NULL;
}

static void drop_index(struct graph *graph) {
    free(graph->by_handle);
    graph->by_handle = NULL;
}

static int compare_handles(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)(*(struct node *const *)a)->handle;
    uintptr_t second = (uintptr_t)(*(struct node *const *)b)->handle;
    return (first > second) - (first < second);
}

// One of the nodes with this handle, or NULL.
static struct node *search_node(struct graph *graph, CUgraphNode handle) {
    if (!graph->by_handle) {
        if (!(graph->by_handle = calloc(graph->count + 1, sizeof(struct node *)))) return NULL;
        for (size_t i = 0; i < graph->count; i++) graph->by_handle[i] = &graph->nodes[i];
        qsort(graph->by_handle, graph->count, sizeof(struct node *), compare_handles);
    }
    const struct node *key = &(struct node){handle};
    struct node **found =
        bsearch(&key, graph->by_handle, graph->count, sizeof(struct node *), compare_handles);
    return found ? *found : NULL;
}

static struct node *find_node(struct graph *graph, CUgraphNode handle) {
    bool is_next =
        graph->next_to_change < graph->count && graph->nodes[graph->next_to_change].handle == handle;
    struct node *node = is_next ? &graph->nodes[graph->next_to_change] : search_node(graph, handle);
    if (node) graph->next_to_change = (size_t)(node - graph->nodes) + 1;
    return node;
}

// Drops the nodes with this handle, or all of them for NULL.
static void drop_nodes(struct graph *graph, CUgraphNode handle) {
    size_t kept = 0;
    drop_index(graph);
    for (size_t i = 0; i < graph->count; i++) {
        if (handle && graph->nodes[i].handle != handle)
            graph->nodes[kept++] = graph->nodes[i];
        else
            launch_release(graph->nodes[i].work);
    }
    graph->count = kept;
    mark_changed(graph);
}

static void add_node(struct graph *graph, struct node node, const struct stack *at) {
    struct launch *work = node.work;
    if (!work) return;
    work->stack = at;
    drop_index(graph);
    if (graph->count == graph->capacity) {
        struct node *grown = reallocarray(graph->nodes, 2 * graph->capacity + 8, sizeof *grown);
        if (!grown) {
            launch_release(work);
            return;
        }
        graph->nodes = grown;
        graph->capacity = 2 * graph->capacity + 8;
    }
    graph->nodes[graph->count++] = node;
    graph->has_host_buffers |= node.host.address != 0;
}

static struct launch *kernel_work(const CUDA_KERNEL_NODE_PARAMS *node) {
    // The first version of this struct ends before `kern`, but then `func` is set.
    CUfunction function = node->func ? node->func : (CUfunction)node->kern;
    return launch_of_kernel(kernel_of(function),
                            &(struct launch_request){function,
                                                     {{node->gridDimX, node->gridDimY, node->gridDimZ},
                                                      {node->blockDimX, node->blockDimY, node->blockDimZ},
                                                      .shared_bytes = node->sharedMemBytes},
                                                     .arguments = node->kernelParams,
                                                     .extra = node->extra},
                            true);
}

bool graphs_node_transfer(CUgraphNode node, struct transfer *transfer) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS set;
    driver.cuGraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && !driver.cuGraphMemcpyNodeGetParams(node, &copy))
        *transfer = transfer_of_3d(&copy);
    else if (type == CU_GRAPH_NODE_TYPE_MEMSET && !driver.cuGraphMemsetNodeGetParams(node, &set))
        *transfer = transfer_of_set_node(&set);
    else
        return false;
    return true;
}

static struct launch *read_work(CUgraphNode node, CUgraphNodeType type) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    struct transfer transfer;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && !driver.cuGraphKernelNodeGetParams_v2(node, &kernel))
        return kernel_work(&kernel);
    return graphs_node_transfer(node, &transfer) ? launch_of_transfer(&transfer) : NULL;
}

// The node may have been given other operands since it was added.
static struct host_buffer read_host_buffer(CUgraphNode node, CUgraphNodeType type,
                                           const struct origin *origin) {
    struct transfer transfer;
    if (type != CU_GRAPH_NODE_TYPE_MEMCPY || !graphs_node_transfer(node, &transfer))
        return (struct host_buffer){0};
    uintptr_t known = origin ? origin->host.address : 0;
    return known && (known == transfer.from.address || known == transfer.to.address)
               ? origin->host
               : host_buffer_of(&transfer);
}

// NOLINTNEXTLINE(misc-no-recursion): child graphs nest only as deep as the driver allowed.
static void read_nodes(struct graph *graph, CUgraph source, CUgraphNode parent, const struct stack *at) {
    size_t count = 0;
    if (driver.cuGraphGetNodes(source, NULL, &count) != CUDA_SUCCESS || count == 0) return;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    if (!nodes || driver.cuGraphGetNodes(source, nodes, &count) != CUDA_SUCCESS) count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct origin *origin = parent ? NULL : range_map_find(&origins, range_at((uintptr_t)nodes[i]));
        CUgraphNode handle = parent ? parent : nodes[i];
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        CUgraph child;
        driver.cuGraphNodeGetType(nodes[i], &type);
        graph->signals_outside |=
            type == CU_GRAPH_NODE_TYPE_HOST || type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP ||
            (type >= CU_GRAPH_NODE_TYPE_WAIT_EVENT && type <= CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT);
        if (type == CU_GRAPH_NODE_TYPE_GRAPH && !driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child))
            read_nodes(graph, child, handle, at);
        else
            add_node(graph,
                     (struct node){handle, .in_child = parent != NULL, .work = read_work(nodes[i], type),
                                   .host = read_host_buffer(nodes[i], type, origin)},
                     origin ? origin->stack : at);
    }
    free(nodes);
}

void graphs_set(CUgraphExec executable, CUgraph source, const struct stack *at) {
    HOLD(LOCK_GRAPHS);
    struct graph *graph = find(executable);
    if (graph) {
        graph->anonymous = true;
    } else {
        graph = calloc(1, sizeof *graph);
        if (!graph) return;
        graph->key = range_at((uintptr_t)executable);
        if (!range_map_insert(&graphs, graph)) {
            free(graph);
            return;
        }
    }
    // A node that was switched off stays off, and we could no longer say which one it is.
    bool any_disabled = false;
    for (size_t i = 0; i < graph->count; i++) any_disabled |= graph->nodes[i].disabled;
    drop_nodes(graph, NULL);
    if (!any_disabled && !graph->lost_track) read_nodes(graph, source, NULL, at);
    graph->lost_track |= any_disabled;
}

struct launch *graphs_node_work(const struct graph_request *change) {
    struct transfer transfer;
    if (transfer_of_node(change, &transfer)) return launch_of_transfer(&transfer);
    if (change->any && change->any->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return kernel_work((const void *)&change->any->kernel);
    return change->kernel ? kernel_work(change->kernel) : NULL;
}

static void drop_children(struct graph *graph) {
    for (size_t i = 0; i < graph->count;) {
        if (graph->nodes[i].in_child)
            drop_nodes(graph, graph->nodes[i].handle);
        else
            i++;
    }
}

// This is what a program does to each of its nodes before each launch, so it must not search them all.
static bool change_in_place(struct graph *graph, struct node *node, const struct graph_request *change,
                            struct launch *work) {
    if (change->enabled) {
        node->disabled = !*change->enabled;
        return true;
    }
    if (!work) return false;
    // The next change is likely to free that record, and the one after it to use it again.
    if (node + 1 < graph->nodes + graph->count)
        prefetch_record(node[1].work, sizeof *work + work->argument_bytes + sizeof(struct reference));
    launch_release(node->work);
    node->work = launch_hold(work);
    node->host = host_buffer_of_change(change);
    graph->has_host_buffers |= node->host.address != 0;
    return true;
}

static bool may_use_freed(const struct launch *work) {
    for (size_t i = 0; i < work->reference_count; i++)
        if (work->references[i].freed || work->references[i].used_by_capture) return true;
    return false;
}

void graphs_set_node(const struct graph_request *change, struct launch *work, const struct stack *at) {
    HOLD(LOCK_GRAPHS);
    struct graph *graph = find(change->executable);
    if (!graph) return;
    struct node *node = find_node(graph, change->node);
    bool disabled = change->enabled ? !*change->enabled : node && node->disabled;
    bool needs_recheck = graph->changed || change->enabled || !work || may_use_freed(work);
    mark_changed(graph);
    if (graph->anonymous) {
        // Better to know nothing than to accuse a node of arguments that it no longer has.
        graph->lost_track |= disabled;
        drop_nodes(graph, NULL);
        return;
    }
    if (node && !node->in_child && change_in_place(graph, node, change, work)) {
        graph->changed = needs_recheck;
        return;
    }
    // The program may also name a node inside a child graph, and we could not say which one that is.
    if (!node) drop_children(graph);
    if (!change->enabled) {
        drop_nodes(graph, change->node);
        if (change->graph) read_nodes(graph, change->graph, change->node, at);
        add_node(
            graph,
            (struct node){change->node, .work = launch_hold(work), .host = host_buffer_of_change(change)},
            at);
    }
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].handle == change->node) graph->nodes[i].disabled = disabled;
}

void graphs_destroy(CUgraphExec executable) {
    HOLD(LOCK_GRAPHS);
    struct graph *graph = find(executable);
    if (!graph) return;
    drop_nodes(graph, NULL);
    range_map_remove(&graphs, graph);
    free(graph->nodes);
    free(graph);
}

static struct launch *merge_references(const struct graph *graph) {
    struct reference merged[MOST_REFERENCES];
    size_t count = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        for (size_t i = 0; !node->disabled && i < node->work->reference_count; i++) {
            const struct reference *reference = &node->work->references[i];
            size_t at = 0;
            while (at < count && merged[at].allocation != reference->allocation) at++;
            if (at < count) merged[at].read_only &= reference->read_only;
            if (at == count && count < MOST_REFERENCES) merged[count++] = *reference;
        }
    }
    return launch_of_references("a graph", merged, count);
}

struct launch *graphs_launch(CUgraphExec executable) {
    HOLD(LOCK_GRAPHS);
    struct graph *graph = find(executable);
    if (graph && !graph->whole) graph->whole = merge_references(graph);
    const struct launch *whole = graph ? graph->whole : NULL;
    struct launch *launch =
        launch_of_references("a graph", whole ? whole->references : NULL, whole ? whole->reference_count : 0);
    if (launch) launch->graph = executable;
    return launch;
}

void graphs_visit(CUgraphExec executable, bool (*visit)(struct launch *node, void *state), void *state) {
    HOLD(LOCK_GRAPHS);
    const struct graph *graph = find(executable);
    for (size_t i = 0; graph && i < graph->count; i++)
        if (!graph->nodes[i].disabled && !visit(graph->nodes[i].work, state)) return;
}

bool graphs_need_recheck(CUgraphExec executable) {
    HOLD(LOCK_GRAPHS);
    struct graph *graph = find(executable);
    uint64_t frees = allocations_free_count();
    if (!graph || (!graph->changed && graph->frees_at_check == frees)) return false;
    graph->changed = false;
    graph->frees_at_check = frees;
    return true;
}

struct host_buffer graphs_find_gone_buffer(struct call *call, CUgraphExec executable,
                                           const struct stack **copied_at) {
    HOLD(LOCK_GRAPHS);
    struct graph *graph = find(executable);
    for (size_t i = 0; graph && graph->has_host_buffers && i < graph->count; i++) {
        struct node *node = &graph->nodes[i];
        host_buffer_look(&node->host, end_of_programs_frames(call));
        *copied_at = node->work->stack;
        if (!node->disabled && node->host.fate != BUFFER_LIVE) return node->host;
    }
    return (struct host_buffer){0};
}

bool graphs_signal_outside(CUgraphExec executable) {
    HOLD(LOCK_GRAPHS);
    const struct graph *graph = find(executable);
    return graph && graph->signals_outside;
}
