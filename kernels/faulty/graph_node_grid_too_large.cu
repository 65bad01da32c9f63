// fault: The second node of a hand-built graph has a grid for twice its buffer.
// expect: error[kernel-fault]
// options: instrument=off
// inside: error[out-of-bounds]
// says: scale
// alone: yes
#include "streams.h"

__global__ void scale(int *values, int factor) {
    values[thread_index()] *= factor; // BUG-DEVICE
}

int main() {
    DeviceInts values;
    int value = 7;
    void *arguments[] = {&values.handle, &value};
    cudaKernelNodeParams filling = {(void *)fill, BLOCKS, THREADS, 0, arguments};
#ifdef FIXED
    cudaKernelNodeParams scaling = {(void *)scale, BLOCKS, THREADS, 0, arguments};
#else
    cudaKernelNodeParams scaling = {(void *)scale, 2 * BLOCKS, THREADS, 0, arguments};
#endif
    cudaGraph_t graph;
    cudaGraphNode_t first, second;
    cudaGraphExec_t step;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&first, graph, NULL, 0, &filling);
    cudaGraphAddKernelNode(&second, graph, &first, 1, &scaling); // BUG
    cudaGraphInstantiate(&step, graph, 0);
    cudaGraphLaunch(step, 0);
    print_result(ends_as(values, 49));
    cudaGraphExecDestroy(step);
    cudaGraphDestroy(graph);
}
