// fault: A programmatic dependent launch reads its input before cudaGridDependencySynchronize.
// expect: warning[missing-sync]
// says: of consume may start early, and reads #1 without waiting for launch
// flags: -arch=sm_90
#include "arrays.h"

const int N = 256;

__global__ void produce(int *middle, int value) {
    cudaTriggerProgrammaticLaunchCompletion();
    middle[threadIdx.x] = value;
}

// The weights are ready from the start, so it is right to fetch them early.
__global__ void consume(const int *middle, const int *weights, int *out) {
    int weight = weights[threadIdx.x];
#ifdef FIXED
    cudaGridDependencySynchronize();
    int value = middle[threadIdx.x];
#else
    int value = middle[threadIdx.x]; // BUG-DEVICE
    cudaGridDependencySynchronize();
#endif
    out[threadIdx.x] = weight * value;
}

int main() {
    DeviceArray<int> middle(N, 0), weights(N, 2), out(N, 0);
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, N, 0, 0, &early, 1};
    bool ok = true;
    for (int step = 1; step <= 4; step++) {
        produce<<<1, N>>>(middle.data, step);
        CHECK(cudaLaunchKernelEx(&config, consume, middle.data, weights.data, out.data));
        ok &= out.holds_only(2 * step);
    }
    print_result(ok);
}
