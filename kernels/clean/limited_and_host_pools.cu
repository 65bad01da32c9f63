// clean: A pool with maxSize is filled exactly, and another pool holds host memory that no kernel can reach.
#include "check.h"

__global__ void twice(int *values) { values[threadIdx.x] *= 2; }

void fill_limited_pool() {
    cudaMemPoolProps properties = {
        cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice}};
    properties.maxSize = 256 << 20;
    cudaMemPool_t pool;
    void *blocks[8];
    CHECK(cudaMemPoolCreate(&pool, &properties));
    for (void *&block : blocks) CHECK(cudaMallocFromPoolAsync(&block, 32 << 20, pool, 0));
    for (void *block : blocks) CHECK(cudaFreeAsync(block, 0));
}

void stage_through_host_pool() {
    const int n = 100;
    cudaMemPoolProps properties = {
        cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeHostNuma}};
    cudaMemPool_t pool;
    int *host, *device;
    CHECK(cudaMalloc(&device, n * sizeof(int)));
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMallocFromPoolAsync(&host, n * sizeof(int), pool, 0));
    CHECK(cudaStreamSynchronize(0));
    for (int i = 0; i < n; i++) host[i] = i;
    CHECK(cudaMemcpyAsync(device, host, n * sizeof(int), cudaMemcpyHostToDevice));
    twice<<<1, n>>>(device);
    CHECK(cudaMemcpy(host, device, n * sizeof(int), cudaMemcpyDeviceToHost));
    REQUIRE(host[n - 1] == 2 * (n - 1));
    CHECK(cudaFreeAsync(host, 0));
}

int main() {
    fill_limited_pool();
    stage_through_host_pool();
    CHECK(cudaDeviceSynchronize());
    print_result(true);
}
