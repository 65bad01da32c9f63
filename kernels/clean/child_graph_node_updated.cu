// clean: A node inside a child graph is pointed at a new block, and the old one is freed.
#include "arrays.h"

int main() {
    DeviceArray<int> result(64, 0), second(64, 2);
    DeviceArray<int> *first = new DeviceArray<int>(64, 1);
    const size_t bytes = 64 * sizeof(int);
    cudaGraph_t child, parent;
    cudaGraphNode_t copy, holder;
    cudaGraphExec_t exec;
    size_t one = 1;
    CHECK(cudaGraphCreate(&child, 0));
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(
        cudaGraphAddMemcpyNode1D(&copy, child, NULL, 0, result.data, first->data, bytes, cudaMemcpyDefault));
    CHECK(cudaGraphAddChildGraphNode(&holder, parent, NULL, 0, child));
    CHECK(cudaGraphChildGraphNodeGetGraph(holder, &child));
    CHECK(cudaGraphGetNodes(child, &copy, &one));
    CHECK(cudaGraphInstantiate(&exec, parent, 0));
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(exec, copy, result.data, second.data, bytes, cudaMemcpyDefault));
    delete first;
    CHECK(cudaGraphLaunch(exec, 0));
    print_result(result.holds_only(2));
}
