// clean: Two kernels wait for each other, in streams that share one hardware queue.
#include "check.h"
#include "timer.h"

const int STREAMS = 2;

__global__ void meet(int *arrived, int *timed_out) {
    atomicAdd(arrived, 1);
    for (unsigned long long start = now_ns(); atomicAdd(arrived, 0) < STREAMS;)
        if (now_ns() - start > 3000000000ull) {
            *timed_out = 1;
            return;
        }
}

int main() {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    int *counters, host[2];
    cudaStream_t streams[STREAMS];
    CHECK(cudaMalloc(&counters, sizeof host));
    CHECK(cudaMemset(counters, 0, sizeof host));
    for (cudaStream_t &stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaDeviceSynchronize());
    for (cudaStream_t stream : streams) meet<<<1, 1, 0, stream>>>(counters, counters + 1);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(host, counters, sizeof host, cudaMemcpyDeviceToHost));
    print_result(!host[1]);
}
