// fault: A graph appends to a list at each replay, and is replayed once too often.
// expect: error[out-of-bounds]
// options: instrument=off
#include "arrays.h"

__global__ void append(int *list, int *length) { list[(*length)++] = 1; }

int main() {
    const int n = 100;
    DeviceArray<int> list(n, 0), length(1, 0);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(list.data, length.data);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
#ifdef FIXED
    for (int i = 0; i < n; i++) cudaGraphLaunch(exec, stream);
#else
    for (int i = 0; i <= n; i++) cudaGraphLaunch(exec, stream); // BUG
#endif
    print_result(list.holds_only(1));
}
