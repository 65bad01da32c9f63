// fault: The last kernel of a graph stores far past its block, in one replay of many.
// expect: error[kernel-fault]
// options: instrument=off,budget=0
// says: launch 300 (a graph)
#include "streams.h"
#include "twins/choose.h"

__device__ int steps;

__global__ void advance(int *values) {
    values[++steps == CHOOSE(300, -1) ? 1L << 36 : 0] = 1; // BUG-DEVICE
}

int main() {
    DeviceInts values;
    Stream stream;
    cudaGraph_t graph;
    cudaGraphExec_t step;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    fill<<<1, 1, 0, stream>>>(values, 0);
    advance<<<1, 1, 0, stream>>>(values); // BUG
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&step, graph, 0));
    bool launched = true;
    for (int replay = 0; replay < 600 && launched; replay++)
        launched = cudaGraphLaunch(step, stream) == cudaSuccess;
    print_result(cudaDeviceSynchronize() == cudaSuccess);
}
