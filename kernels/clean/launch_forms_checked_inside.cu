// clean: Kernels with module variables, attributes, cooperation, printf and graphs are checked inside.
// options: instrument=all
// says: checked inside: 7 of 7 kernels
#include "check.h"

#include <cooperative_groups.h>

constexpr int n = 1024;
__device__ int counter;
__device__ int table[4] = {1, 2, 3, 4};
__constant__ int weights[4];
__managed__ int offset;

__device__ __noinline__ int weighted(int i) { return table[i % 4] * weights[i % 4]; }

__global__ void use_variables(int *out) {
    out[threadIdx.x] = weighted(threadIdx.x) + offset;
    atomicAdd(&counter, 1);
    if (threadIdx.x == 0) printf("offset %d\n", offset);
}

__global__ void use_much_shared(int *out, int words) {
    extern __shared__ int tile[];
    for (int i = threadIdx.x; i < words; i += blockDim.x) tile[i] = 5;
    __syncthreads();
    out[threadIdx.x] = tile[words - 1 - threadIdx.x];
}

__global__ void meet_across_grid(int *marks, int *out) {
    if (threadIdx.x == 0) marks[blockIdx.x] = 6;
    cooperative_groups::this_grid().sync();
    if (blockIdx.x < n && threadIdx.x == 0) out[blockIdx.x] = marks[gridDim.x - 1 - blockIdx.x];
}

__global__ void __launch_bounds__(64) within_bounds(int *out) { out[blockIdx.x * 64 + threadIdx.x] = 7; }

struct Rows {
    int **rows;
    int width;
};

__global__ void through_table(Rows rows) { rows.rows[blockIdx.x][threadIdx.x] = rows.width; }

__global__ void set(int *out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }

__global__ void add(int *out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] += value; }

static void variables(int *out) {
    const int given[] = {12, 6, 4, 3};
    CHECK(cudaMemcpyToSymbol(weights, given, sizeof given));
    offset = 30;
    use_variables<<<1, n>>>(out);
    REQUIRE(all_equal(out, n, 42));
    int count = 0;
    CHECK(cudaMemcpyFromSymbol(&count, counter, sizeof count));
    REQUIRE(count == n);
}

static void attributes(int *out) {
    const int bytes = 60 << 10;
    CHECK(cudaFuncSetAttribute(use_much_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes - 4));
    use_much_shared<<<1, n, bytes>>>(out, bytes / 4);
    REQUIRE(cudaGetLastError() == cudaErrorInvalidValue);
    CHECK(cudaFuncSetAttribute(use_much_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    use_much_shared<<<1, n, bytes>>>(out, bytes / 4);
    REQUIRE(all_equal(out, n, 5));
    within_bounds<<<1, 128>>>(out);
    REQUIRE(cudaGetLastError() != cudaSuccess);
    within_bounds<<<n / 64, 64>>>(out);
    REQUIRE(all_equal(out, n, 7));
}

// As many blocks as fit.
static void cooperation(int *out) {
    int each, processors, *marks;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet_across_grid, 256, 0));
    CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    int blocks = each * processors;
    CHECK(cudaMalloc(&marks, blocks * sizeof(int)));
    void *arguments[] = {&marks, &out};
    CHECK(cudaLaunchCooperativeKernel((void *)meet_across_grid, blocks, 256, arguments));
    REQUIRE(all_equal(out, blocks < n ? blocks : n, 6));
    CHECK(cudaFree(marks));
}

static void stored_pointers(int *out) {
    int *halves[] = {out, out + n / 2}, **rows;
    CHECK(cudaMalloc(&rows, sizeof halves));
    CHECK(cudaMemcpy(rows, halves, sizeof halves, cudaMemcpyHostToDevice));
    through_table<<<2, n / 2>>>({rows, n / 2});
    REQUIRE(all_equal(out, n, n / 2));
    CHECK(cudaFree(rows));
}

static cudaGraph_t capture(cudaStream_t stream, int *out, int start) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    set<<<4, n / 4, 0, stream>>>(out, start);
    add<<<4, n / 4, 0, stream>>>(out, 1);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void graphs(int *out) {
    cudaStream_t stream;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    cudaGraph_t first = capture(stream, out, 10);
    CHECK(cudaGraphInstantiate(&executable, first));
    for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(executable, stream));
    REQUIRE(all_equal(out, n, 11));

    cudaGraph_t second = capture(stream, out, 20);
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphExecUpdate(executable, second, &outcome));
    CHECK(cudaGraphDestroy(second));
    CHECK(cudaGraphLaunch(executable, stream));
    REQUIRE(all_equal(out, n, 21));

    cudaGraphNode_t root;
    size_t count = 1;
    cudaKernelNodeParams parameters;
    CHECK(cudaGraphGetRootNodes(first, &root, &count));
    CHECK(cudaGraphKernelNodeGetParams(root, &parameters));
    int start = 30;
    void *arguments[] = {&out, &start};
    parameters.kernelParams = arguments;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, root, &parameters));
    CHECK(cudaGraphLaunch(executable, stream));
    REQUIRE(all_equal(out, n, 31));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(first));
    CHECK(cudaStreamDestroy(stream));
}

int main() {
    for (int round = 0; round < 2; round++) {
        int *out;
        CHECK(cudaMalloc(&out, n * sizeof(int)));
        if (round == 0) variables(out); // A managed variable does not outlive a reset.
        attributes(out);
        cooperation(out);
        stored_pointers(out);
        graphs(out);
        CHECK(cudaFree(out));
        CHECK(cudaDeviceReset());
    }
    print_result(true);
}
