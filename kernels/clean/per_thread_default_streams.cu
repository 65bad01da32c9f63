// clean: Eight threads allocate, launch, copy and free at once, and stream 0 means another stream in each.
// flags: --default-stream per-thread -lpthread
#include "check.h"
#include <thread>

const int N = 1024;

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

void work(int id) {
    for (int round = 0; round < 100; round++) {
        int *d_values, n = N - round, value = id * 1000 + round;
        CHECK(cudaMalloc(&d_values, n * sizeof(int)));
        CHECK(cudaMemsetAsync(d_values, 0, n * sizeof(int)));
        fill<<<N / 256, 256>>>(d_values, n, value);
        CHECK(cudaGetLastError());
        REQUIRE(all_equal(d_values, n, value));
        CHECK(cudaFree(d_values));
    }
}

int main() {
    std::vector<std::thread> threads;
    for (int id = 0; id < 8; id++) threads.emplace_back(work, id);
    for (std::thread &thread : threads) thread.join();
    puts("result ok");
    return 0;
}
