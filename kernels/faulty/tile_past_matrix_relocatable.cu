// fault: A wmma tile hangs over the end of its matrix, in relocatable code, once a graph is updated.
// flags: -rdc=true
// expect: error[out-of-bounds]
// says: reads elements 272 to 767 of 752 through argument 1
#include "check.h"

#include <mma.h>

using namespace nvcuda::wmma;

#ifdef FIXED
constexpr int second_tile = 256;
#else
constexpr int second_tile = 272;
#endif
constexpr int stride = 32, count = 256 + 15 * stride + 16;

using Tile = fragment<accumulator, 16, 16, 16, float>;

__device__ __noinline__ void copy_tile(const float *from, float *to) {
    Tile tile;
    load_matrix_sync(tile, from, stride, mem_row_major); // BUG-DEVICE
    store_matrix_sync(to, tile, 16, mem_row_major);
}

__global__ void take_tiles(const float *matrix, float *out, int offset) {
    copy_tile(matrix + blockIdx.x * offset, out + blockIdx.x * 256);
}

int main() {
    float *matrix, *out;
    CHECK(cudaMalloc(&matrix, count * sizeof(float)));
    CHECK(cudaMemset(matrix, 0, count * sizeof(float)));
    CHECK(cudaMalloc(&out, 512 * sizeof(float)));

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int calls = 0;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    take_tiles<<<2, 32, 0, stream>>>(matrix, out, 256); // BUG
    CHECK(cudaLaunchHostFunc(
        stream, [](void *counter) { ++*(int *)counter; }, &calls));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));

    cudaGraphNode_t node;
    size_t roots = 1;
    cudaKernelNodeParams parameters;
    int offset = second_tile;
    void *arguments[] = {&matrix, &out, &offset};
    CHECK(cudaGraphGetRootNodes(graph, &node, &roots));
    CHECK(cudaGraphKernelNodeGetParams(node, &parameters));
    parameters.kernelParams = arguments;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    print_result(calls == 2 && all_equal((const int *)out, 512, 0));
    CHECK(cudaFree(matrix));
    CHECK(cudaFree(out));
}
