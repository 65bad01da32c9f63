// fault: A wait for a stream that is being captured ends the capture, so no graph comes out.
// expect: error[broken-capture]
// says: cudaStreamSynchronize
#include "streams.h"

int main() {
    DeviceInts values, sums;
    Stream stream;
    cudaGraph_t graph;
    cudaGraphExec_t step;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    fill<<<BLOCKS, THREADS, 0, stream>>>(values, 7);
#ifndef FIXED
    cudaStreamSynchronize(stream); // BUG
#endif
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums);
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) {
        cudaGraphInstantiate(&step, graph, 0);
        cudaGraphLaunch(step, stream);
        cudaGraphExecDestroy(step);
        cudaGraphDestroy(graph);
    }
    print_result(ends_as(sums, 8));
}
