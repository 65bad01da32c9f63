// clean: Kernels are queued behind a host function that needs a lock which the launching thread holds.
#include "check.h"
#include <mutex>

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

std::mutex lock;

void count_call(void *calls) {
    std::lock_guard<std::mutex> held(lock);
    ++*(int *)calls;
}

int main() {
    int *d_values, calls = 0;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&d_values, BYTES));
    // Loading a kernel may wait for the device, so the first launch comes before the stream is blocked.
    fill<<<N / 256, 256, 0, stream>>>(d_values, N, 0);
    lock.lock();
    CHECK(cudaLaunchHostFunc(stream, count_call, &calls));
    for (int value = 1; value <= 7; value++) fill<<<N / 256, 256, 0, stream>>>(d_values, N, value);
    lock.unlock();
    CHECK(cudaStreamSynchronize(stream));
    REQUIRE(calls == 1 && all_equal(d_values, N, 7));
    CHECK(cudaFree(d_values));
    CHECK(cudaStreamDestroy(stream));
    puts("result ok");
    return 0;
}
