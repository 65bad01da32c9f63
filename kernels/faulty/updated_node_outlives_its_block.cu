// fault: A graph that has already run gets another block, which is freed before its next launch.
// expect: warning[use-after-free]
// says: runs a graph that still points to
// status: 0 66
#include "check.h"

const int NODES = 3;

__global__ void mark(int *flag) { *flag = 1; }

int main() {
    int *flag, *first, *second, seen = 0;
    CHECK(cudaMalloc(&first, NODES * sizeof(int)));
    CHECK(cudaMalloc(&second, NODES * sizeof(int)));
    void *arguments[] = {&flag};
    const cudaKernelNodeParams work = {(void *)mark, 1, 1, 0, arguments};
    cudaGraph_t graph;
    cudaGraphExec_t step;
    cudaGraphNode_t nodes[NODES];
    CHECK(cudaGraphCreate(&graph, 0));
    for (int i = 0; i < NODES; i++) {
        flag = first + i;
        CHECK(cudaGraphAddKernelNode(&nodes[i], graph, NULL, 0, &work));
    }
    CHECK(cudaGraphInstantiate(&step, graph, 0));
    CHECK(cudaGraphLaunch(step, 0));
    CHECK(cudaDeviceSynchronize());

    for (int i : {1, 2, 0}) {
        flag = second + i;
        CHECK(cudaGraphExecKernelNodeSetParams(step, nodes[i], &work));
    }
#ifdef FIXED
    cudaFree(first);
#else
    cudaFree(second); // BUG
#endif
    cudaGraphLaunch(step, 0); // BUG
    cudaMemcpy(&seen, second, sizeof seen, cudaMemcpyDeviceToHost);
    print_result(seen == 1);
}
