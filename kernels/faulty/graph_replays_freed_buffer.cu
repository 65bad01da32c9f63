// fault: A buffer captured in a CUDA graph is replaced and freed, and the old graph is replayed without
//   recapturing.
// expect: warning[use-after-free]
// then: error[use-after-free]
#include <stdio.h>

__global__ void tick(int *age, int n) {
    if (threadIdx.x < n) age[threadIdx.x]++;
}

cudaGraphExec_t record_step(cudaStream_t stream, int *d_age, int n) {
    cudaGraph_t graph;
    cudaGraphExec_t step;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    tick<<<1, 256, 0, stream>>>(d_age, n);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&step, graph, 0);
    cudaGraphDestroy(graph);
    return step;
}

int main() {
    const int n = 200;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    int *d_age, *d_roomier;
    cudaMalloc(&d_age, n * sizeof(int));
    cudaMemsetAsync(d_age, 0, n * sizeof(int), stream);
    cudaGraphExec_t step = record_step(stream, d_age, n);
    cudaGraphLaunch(step, stream);

    cudaMalloc(&d_roomier, 4 * n * sizeof(int));
    cudaMemcpyAsync(d_roomier, d_age, n * sizeof(int), cudaMemcpyDeviceToDevice, stream);
    cudaStreamSynchronize(stream);
    cudaFree(d_age); // BUG
    d_age = d_roomier;
#ifdef FIXED
    cudaGraphExecDestroy(step);
    step = record_step(stream, d_age, n);
#endif
    cudaGraphLaunch(step, stream); // BUG
    cudaStreamSynchronize(stream);

    int age[n] = {0};
    cudaMemcpy(age, d_age, sizeof(age), cudaMemcpyDeviceToHost);
    cudaGraphExecDestroy(step);
    cudaStreamDestroy(stream);
    cudaFree(d_age);
    bool ok = true;
    for (int a : age) ok = ok && a == 2;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
