// fault: One kernel overruns an argument, a struct's member, a stored pointer and a variable, on four lines.
// expect: error[out-of-bounds]
// then: error[out-of-bounds]
// says: reads element 100 of 100 through argument 1
// says: called from
// says: through the member at byte 8 of argument 2
// says: through a pointer that it loaded
// says: of the variable table
// says: in scale,
// says: 5 errors
#include "check.h"

#ifdef FIXED
constexpr int excess = 0;
#else
constexpr int excess = 1;
#endif
constexpr int n = 100;

struct View {
    int size;
    int *values;
};

__device__ int table[n];

__device__ int last_of(const int *values, int count) {
    return values[count - 1]; // BUG-DEVICE
}

__global__ void gather(const int *plain, View view, int *const *stored, int count, int *out) {
    out[0] = last_of(plain, count);
    out[1] = view.values[count - 1];
    out[2] = (*stored)[count - 1];
    out[3] = table[count - 1];
}

__global__ void scale(int *values, int count) {
    if (threadIdx.x < count) values[threadIdx.x] *= 2;
}

static int *zeros() {
    int *values;
    CHECK(cudaMalloc(&values, n * sizeof(int)));
    CHECK(cudaMemset(values, 0, n * sizeof(int)));
    return values;
}

int main() {
    int *plain = zeros(), *member = zeros(), *target = zeros(), *out = zeros(), **stored;
    CHECK(cudaMalloc(&stored, sizeof target));
    CHECK(cudaMemcpy(stored, &target, sizeof target, cudaMemcpyHostToDevice));
    gather<<<1, 1>>>(plain, {n, member}, stored, n + excess, out); // BUG

    // And once more, inside a graph whose source is gone.
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    scale<<<1, 128, 0, stream>>>(out, n + excess);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(executable, stream));
    print_result(all_equal(out, n, 0));
    for (void *block : std::vector<void *>{plain, member, target, out, stored}) CHECK(cudaFree(block));
}
