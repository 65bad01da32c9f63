// Stream capture and graphs, of kernels and copies.
#include "stand_in.h"

#include <stdlib.h>

CUresult graph_add(CUgraph graph, const struct work *work) {
    if (graph->ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (graph->count == MOST_NODES) return CUDA_ERROR_OUT_OF_MEMORY;
    CUgraphNode node = graph->last = &graph->nodes[graph->count++];
    node->work = *work;
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        node->arguments[i] = (char *)node->work.arguments + work->kernel->parameters[i].offset;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode) {
    (void)mode;
    ENTER();
    CUgraph *capture = stream_capture(hStream);
    if (!capture) return CUDA_ERROR_INVALID_HANDLE;
    if (*capture || capture == stream_capture(NULL)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    *capture = calloc(1, sizeof **capture);
    return *capture ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

// The graph is left as it is, and the capture gives a new one.
CUresult cuStreamBeginRecaptureToGraph(CUstream hStream, CUstreamCaptureMode mode, CUgraph hGraph,
                                       CUgraphRecaptureCallback callbackFunc, void *userData) {
    (void)callbackFunc, (void)userData;
    return hGraph ? cuStreamBeginCapture_v2(hStream, mode) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    ENTER();
    CUgraph *capture = stream_capture(hStream);
    if (!capture || !*capture) return CUDA_ERROR_ILLEGAL_STATE;
    *phGraph = (*capture)->ruined ? NULL : *capture;
    if (!*phGraph) free(*capture);
    *capture = NULL;
    return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    ENTER();
    const CUgraph *capture = stream_capture(hStream);
    if (!capture) return CUDA_ERROR_INVALID_HANDLE;
    *captureStatus = *capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (*capture && (*capture)->ruined) *captureStatus = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-non-const-parameter): the prototype is CUDA's.
CUresult cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out, const CUgraphEdgeData **edgeData_out,
                                   size_t *numDependencies_out) {
    LOCKED();
    if (id_out || edgeData_out) return CUDA_ERROR_NOT_SUPPORTED;
    RETURN_FAILURE(cuStreamIsCapturing(hStream, captureStatus_out));
    CUgraph graph = *stream_capture(hStream);
    if (graph_out) *graph_out = graph;
    if (dependencies_out) *dependencies_out = graph ? &graph->last : NULL;
    if (numDependencies_out) *numDependencies_out = graph && graph->last;
    return CUDA_SUCCESS;
}
// NOLINTEND(readability-non-const-parameter)

CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out, size_t *numDependencies_out) {
    return cuStreamGetCaptureInfo_v3(hStream, captureStatus_out, id_out, graph_out, dependencies_out, NULL,
                                     numDependencies_out);
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    *numNodes = nodes ? smaller(*numNodes, hGraph->count) : hGraph->count;
    for (size_t i = 0; nodes && i < *numNodes; i++) nodes[i] = &hGraph->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    if (!hNode) return CUDA_ERROR_INVALID_VALUE;
    *type = hNode->work.kernel->name           ? CU_GRAPH_NODE_TYPE_KERNEL
            : hNode->work.kernel == &copy_code ? CU_GRAPH_NODE_TYPE_MEMCPY
                                               : CU_GRAPH_NODE_TYPE_EMPTY;
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags) {
    *phGraph = flags ? NULL : calloc(1, sizeof **phGraph);
    return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Of one row, between device addresses. It follows the nodes that were added before it.
CUresult cuGraphAddMemcpyNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                              size_t numDependencies, const CUDA_MEMCPY3D *copyParams, CUcontext ctx) {
    (void)dependencies, (void)numDependencies, (void)ctx;
    ENTER();
    struct work work = {.kernel = &copy_code};
    struct copy copy = {copyParams->dstDevice, copyParams->srcDevice, copyParams->WidthInBytes};
    memcpy(work.arguments, &copy, sizeof copy);
    RETURN_FAILURE(graph_add(hGraph, &work));
    *phGraphNode = hGraph->last;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode hNode, CUDA_MEMCPY3D *nodeParams) {
    const struct copy *copy = (const struct copy *)hNode->work.arguments;
    *nodeParams = (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                  .srcDevice = copy->from,
                                  .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                  .dstDevice = copy->to,
                                  .WidthInBytes = copy->size,
                                  .Height = 1,
                                  .Depth = 1};
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    const struct work *work = &hNode->work;
    *nodeParams = (CUDA_KERNEL_NODE_PARAMS){
        work->kernel, work->blocks, 1, 1, work->threads, 1, 1, .kernelParams = hNode->arguments};
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    if (!hGraph) return CUDA_ERROR_INVALID_VALUE;
    free(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
    ENTER();
    if (!hGraph || flags) return CUDA_ERROR_INVALID_VALUE;
    CUgraph copy = calloc(1, sizeof *copy);
    if (!copy) return CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < hGraph->count; i++) graph_add(copy, &hGraph->nodes[i].work);
    *phGraphExec = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) { return cuGraphDestroy((CUgraph)hGraphExec); }

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    ENTER();
    CUgraph graph = (CUgraph)hGraphExec;
    if (!graph) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < graph->count; i++) RETURN_FAILURE(stream_submit(hStream, &graph->nodes[i].work));
    return CUDA_SUCCESS;
}
