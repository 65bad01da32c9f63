// clean: A launch records a programmatic event, for which the consumer in another stream waits.
// flags: -arch=sm_90
#include "check.h"

__global__ void produce(int *mid) {
    mid[threadIdx.x] = 7;
    __threadfence();
    __syncthreads();
    cudaTriggerProgrammaticLaunchCompletion();
}
__global__ void consume(const int *mid, int *out) {
    cudaGridDependencySynchronize();
    out[threadIdx.x] = mid[threadIdx.x];
}

int main() {
    int *mid, *out, result;
    cudaStream_t one, two;
    cudaEvent_t ready;
    CHECK(cudaStreamCreate(&one));
    CHECK(cudaStreamCreate(&two));
    CHECK(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
    CHECK(cudaMalloc(&mid, 1024));
    CHECK(cudaMalloc(&out, 1024));
    cudaLaunchAttribute records = {cudaLaunchAttributeProgrammaticEvent};
    records.val.programmaticEvent.event = ready;
    cudaLaunchConfig_t config = {1, 256, 0, one, &records, 1};
    CHECK(cudaLaunchKernelEx(&config, produce, mid));
    CHECK(cudaStreamWaitEvent(two, ready));
    consume<<<1, 256, 0, two>>>(mid, out);
    CHECK(cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost));
    print_result(result == 7);
}
