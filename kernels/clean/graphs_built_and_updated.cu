// clean: A graph built node by node is pointed at a new buffer, in two ways, each time after its old one
//   was freed.
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

void replace_buffer(int **d_values) {
    CHECK(cudaFree(*d_values));
    CHECK(cudaMalloc(d_values, BYTES));
}

int main() {
    int *d_values, n = N, value = 1;
    CHECK(cudaMalloc(&d_values, BYTES));
    void *arguments[] = {&d_values, &n, &value};
    cudaKernelNodeParams launch = {(void *)fill, dim3(N / 256), dim3(256), 0, arguments};
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, NULL, 0, &launch));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CHECK(cudaGraphLaunch(exec, 0));
    REQUIRE(all_equal(d_values, N, 1));

    replace_buffer(&d_values);
    value = 2;
    CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &launch));
    CHECK(cudaGraphLaunch(exec, 0));
    REQUIRE(all_equal(d_values, N, 2));

    replace_buffer(&d_values);
    value = 3;
    cudaGraphExecUpdateResultInfo result;
    CHECK(cudaGraphKernelNodeSetParams(node, &launch));
    CHECK(cudaGraphExecUpdate(exec, graph, &result));
    CHECK(cudaGraphLaunch(exec, 0));
    REQUIRE(all_equal(d_values, N, 3));

    // A disabled node may keep a freed pointer.
    CHECK(cudaGraphNodeSetEnabled(exec, node, 0));
    CHECK(cudaFree(d_values));
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
    puts("result ok");
    return 0;
}
