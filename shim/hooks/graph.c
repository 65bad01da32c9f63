// Building and changing graphs.
#include "check/check.h"
#include "common/options.h"
#include "guard/emulate.h"
#include "guard/graph_pins.h"
#include "hooks/families.h"

#include "probes/checked_graphs.h"
#include "state/audit.h"
#include "state/graphs.h"

// The caller releases it. NULL if the node has none.
static struct launch *work_of_node(struct call *call) {
    struct launch *node = graphs_node_work(&call->request.graph);
    if (node) node->stack = call_stack(call);
    return node;
}

static void check_and_release(struct call *call, struct launch *node) {
    if (node && node->kernel) {
        log_launch(node);
        if (options.audit) audit_launch(node, false);
        check_launch(call, node);
        if (is_from_nvidia(call, node->kernel)) allow_vendor_overreads(node);
    }
    if (node) record_uses(node);
    launch_release(node);
}

void after_add_graph_node(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    graphs_note_added(call);
    check_and_release(call, work_of_node(call));
}

void before_change_graph(struct call *call) {
    lend_to_graph_node(call);
    graphs_look_at_host_buffers(call);
    checked_graph_restore(call->request.graph.executable);
}

void after_set_graph(struct call *call) {
    const struct graph_request *request = &call->request.graph;
    if (call->status != CUDA_SUCCESS) return;
    CUgraphExec executable = request->out ? *request->out : request->executable;
    graphs_set(executable, request->graph, call_stack(call));
    if (options.instrument != INSTRUMENT_OFF) checked_graph_set(executable, request->graph, call_stack(call));
    if (options.tensors) graph_pins_instantiate(executable, request->graph);
}

void after_set_graph_node(struct call *call) {
    if (call->status != CUDA_SUCCESS) return;
    if (!call->request.graph.enabled) checked_graph_change_node(&call->request.graph);
    struct launch *work = work_of_node(call);
    graphs_set_node(&call->request.graph, work, call_stack(call));
    check_and_release(call, work);
}
