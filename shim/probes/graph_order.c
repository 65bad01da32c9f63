#include "probes/graph_order.h"

#include "check/check.h"
#include "real/driver.h"
#include "report/verdict.h"
#include "state/graphs.h"

#include <stdlib.h>

enum { MOST_NODES = 512 };

struct graph_order {
    size_t count;
    struct node {
        uint64_t later[MOST_NODES / 64]; // A bit for each node that a path leads to.
        struct launch *kernel;
        struct access exact[2]; // A copy's or a set's.
    } nodes[];
};

static bool leads_to(const struct node *node, size_t other) {
    return node->later[other / 64] >> other % 64 & 1;
}

static bool are_ordered(const struct graph_order *order, size_t a, size_t b) {
    return leads_to(&order->nodes[a], b) || leads_to(&order->nodes[b], a);
}

static size_t index_of(CUgraphNode node, const CUgraphNode *nodes, size_t count) {
    size_t index = 0;
    while (index + 1 < count && nodes[index] != node) index++;
    return index;
}

// A programmatic edge counts as a full one.
static bool read_edges(struct graph_order *order, CUgraph graph, const CUgraphNode *nodes) {
    size_t count = 0;
    if (driver.cuGraphGetEdges_v2(graph, NULL, NULL, NULL, &count)) return false;
    if (!count) return true;
    CUgraphNode *ends = calloc(2 * count, sizeof(CUgraphNode));
    CUgraphEdgeData *kinds = calloc(count, sizeof *kinds);
    bool is_read =
        ends && kinds && !driver.cuGraphGetEdges_v2(graph, ends, ends + count, kinds, &(size_t){count});
    for (size_t i = 0; is_read && i < count; i++) {
        size_t to = index_of(ends[count + i], nodes, order->count);
        order->nodes[index_of(ends[i], nodes, order->count)].later[to / 64] |= (uint64_t)1 << to % 64;
    }
    free(ends);
    free(kinds);
    return is_read;
}

// Warshall's algorithm.
static void follow_paths(struct graph_order *order) {
    for (size_t via = 0; via < order->count; via++)
        for (struct node *node = order->nodes; node < order->nodes + order->count; node++)
            for (size_t word = 0; leads_to(node, via) && word < COUNT_OF(node->later); word++)
                node->later[word] |= order->nodes[via].later[word];
}

static bool any_unordered(const struct graph_order *order) {
    for (size_t a = 0; a < order->count; a++)
        for (size_t b = 0; b < a; b++)
            if (!are_ordered(order, a, b)) return true;
    return false;
}

static void read_transfer(struct node *node, CUgraphNode handle, const struct stack *at) {
    struct transfer transfer;
    if (!graphs_node_transfer(handle, &transfer)) return;
    const struct stack *origin = graphs_origin(handle);
    for (size_t writes = 0; writes < COUNT_OF(node->exact); writes++) {
        struct access access = access_of_transfer(transfer, writes);
        struct allocation allocation;
        if (!access.bytes.size || !allocations_find(access.bytes.start, &allocation)) continue;
        access.allocation = allocation.number;
        access.block = allocation.range;
        access.stack = origin ? origin : at;
        node->exact[writes] = access;
    }
}

struct graph_order *graph_order_of(CUgraph graph, const CUgraphNode *nodes, size_t count,
                                   const struct stack *at) {
    struct graph_order *order =
        count <= MOST_NODES ? calloc(1, sizeof *order + count * sizeof *order->nodes) : NULL;
    if (!order) return NULL;
    order->count = count;
    bool has_edges = read_edges(order, graph, nodes);
    follow_paths(order);
    if (!has_edges || !any_unordered(order)) {
        free(order);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) read_transfer(&order->nodes[i], nodes[i], at);
    return order;
}

void graph_order_set_kernel(struct graph_order *order, size_t node, struct launch *launch) {
    launch_release(order->nodes[node].kernel);
    order->nodes[node].kernel = launch_hold(launch);
}

static bool access_at(const struct node *node, size_t index, struct access *access) {
    struct reference *reference = node->kernel ? launch_known_reference(node->kernel, index) : NULL;
    if (node->kernel ? !reference : index >= COUNT_OF(node->exact)) return false;
    *access = reference ? access_through(node->kernel, reference) : node->exact[index];
    return true;
}

static bool find_race(const struct node *first, const struct node *second, struct finding *finding) {
    struct access a;
    struct access b;
    for (size_t i = 0; access_at(first, i, &a); i++)
        for (size_t j = 0; access_at(second, j, &b); j++)
            if (a.allocation == b.allocation && ranges_overlap(a.bytes, b.bytes) &&
                check_node_race(&a, &b, finding))
                return true;
    return false;
}

void graph_order_judge(const struct graph_order *order) {
    struct finding finding;
    for (size_t later = 0; order && later < order->count; later++)
        for (size_t earlier = later; earlier-- > 0;)
            if (!are_ordered(order, earlier, later) &&
                find_race(&order->nodes[earlier], &order->nodes[later], &finding))
                report(&finding);
}

void graph_order_free(struct graph_order *order) {
    for (size_t i = 0; order && i < order->count; i++) launch_release(order->nodes[i].kernel);
    free(order);
}
