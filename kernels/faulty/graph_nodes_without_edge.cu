// fault: Nodes of a graph use one block, and no edge orders them.
// expect: warning[stream-race]
// says: add_one reads #1 in a graph, and no edge orders it after fill, which writes it
// says: no edge orders it after a set, which writes it
#include "streams.h"

void run(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

void order(cudaStream_t first, cudaStream_t second) {
    Event event;
    CHECK(cudaEventRecord(event, first));
    CHECK(cudaStreamWaitEvent(second, event));
}

// Both branches read `source`, and each fills its own half of `halves`. Those need no edge.
bool captured_branches() {
    DeviceInts middle, out, source(1), halves;
    Stream trunk, branch;
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    order(trunk, branch);
    add_one<<<BLOCKS / 2, THREADS, 0, trunk>>>(source, halves);
    add_one<<<BLOCKS / 2, THREADS, 0, branch>>>(source, halves + N / 2);
    fill<<<BLOCKS, THREADS, 0, trunk>>>(middle, 6);
#ifdef FIXED
    order(trunk, branch);
#endif
    add_one<<<BLOCKS, THREADS, 0, branch>>>(middle, out); // BUG
    order(branch, trunk);
    CHECK(cudaStreamEndCapture(trunk, &graph));
    run(graph);
    return ends_as(out, 7) && ends_as(halves, 2);
}

bool built_by_hand() {
    DeviceInts cleared(5), out;
    cudaGraph_t graph;
    cudaGraphNode_t set, between, kernel;
    void *arguments[] = {&cleared.handle, &out.handle};
    cudaMemsetParams clearing = {cleared, 0, 0, sizeof(int), N, 1};
    cudaKernelNodeParams adding = {(void *)add_one, BLOCKS, THREADS, 0, arguments, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &clearing));
#ifdef FIXED
    CHECK(cudaGraphAddEmptyNode(&between, graph, &set, 1));
#else
    CHECK(cudaGraphAddEmptyNode(&between, graph, nullptr, 0));
#endif
    CHECK(cudaGraphAddKernelNode(&kernel, graph, &between, 1, &adding));
    run(graph);
    return ends_as(out, 1);
}

int main() {
    bool ok = captured_branches();
    print_result(built_by_hand() && ok);
}
