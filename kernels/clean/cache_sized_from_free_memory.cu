// clean: A cache takes all but 1 GiB of the card. Small blocks, an array and a workspace need the rest.
// alone: yes
#include "check.h"

__global__ void add_one(int *counter) { atomicAdd(counter, 1); }

// The guards are there before the program shows how much it needs.
void small_blocks_come_first() {
    size_t available, total;
    int *counters[300];
    void *cache;
    CHECK(cudaMemGetInfo(&available, &total));
    for (int *&counter : counters) CHECK(cudaMalloc(&counter, sizeof(int)));
    for (int *counter : counters) CHECK(cudaMemset(counter, 1, sizeof(int)));
    CHECK(cudaMalloc(&cache, available - (256 << 20)));
    for (int *counter : counters) add_one<<<4, 64>>>(counter);
    for (int *counter : counters) REQUIRE(all_equal(counter, 1, 0x01010101 + 256));
    for (int *counter : counters) CHECK(cudaFree(counter));
    CHECK(cudaFree(cache));
}

int main() {
    small_blocks_come_first();
    size_t available, total;
    void *cache, *small[600], *workspace;
    CHECK(cudaMemGetInfo(&available, &total));
    CHECK(cudaMalloc(&cache, available - (1ull << 30)));
    for (void *&block : small) CHECK(cudaMalloc(&block, 4096));
    cudaArray_t image;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocArray(&image, &format, 8192, 8192));
    CHECK(cudaMalloc(&workspace, 640 << 20));
    print_result(true);
}
