// clean: Memory allocated in a graph lives again at each launch, although its free was already captured.
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

cudaGraphExec_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return exec;
}

int main() {
    int *d_result, *d_scratch, *d_kept;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&d_result, BYTES));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&d_scratch, BYTES, stream));
    CHECK(cudaMallocAsync(&d_kept, BYTES, stream));
    fill<<<N / 256, 256, 0, stream>>>(d_scratch, N, 7);
    fill<<<N / 256, 256, 0, stream>>>(d_kept, N, 8);
    CHECK(cudaMemcpyAsync(d_result, d_scratch, BYTES, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaFreeAsync(d_scratch, stream));
    cudaGraphExec_t exec = end_capture(stream);

    for (int round = 0; round < 3; round++) {
        CHECK(cudaMemsetAsync(d_result, 0, BYTES, stream));
        CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(all_equal(d_result, N, 7) && all_equal(d_kept, N, 8));
        CHECK(cudaFreeAsync(d_kept, stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaFree(d_result));
    CHECK(cudaStreamDestroy(stream));
    puts("result ok");
    return 0;
}
