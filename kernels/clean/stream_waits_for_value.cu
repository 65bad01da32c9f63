// clean: A kernel is queued behind a wait for a value that the same thread writes only later.
// flags: -lcuda
#include "check.h"
#include <cuda.h>

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    int *d_values, *flag;
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&d_values, BYTES));
    CHECK(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
    *flag = 0;
    // Loading a kernel may wait for the device, so the first launch comes before the stream is blocked.
    fill<<<N / 256, 256, 0, stream>>>(d_values, N, 0);
    CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    for (int value = 1; value <= 7; value++) fill<<<N / 256, 256, 0, stream>>>(d_values, N, value);
    REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady);
    *(volatile int *)flag = 1;
    CHECK(cudaStreamSynchronize(stream));
    REQUIRE(all_equal(d_values, N, 7));
    CHECK(cudaFree(d_values));
    CHECK(cudaFreeHost(flag));
    CHECK(cudaStreamDestroy(stream));
    puts("result ok");
    return 0;
}
