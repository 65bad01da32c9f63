// clean: A pool's used-memory count must leave out padding and quarantine, and its addresses are reused in
//   stream order.
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

size_t used_bytes(cudaMemPool_t pool) {
    unsigned long long used;
    CHECK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    return used;
}

int main() {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t own, standard;
    CHECK(cudaMemPoolCreate(&own, &properties));
    CHECK(cudaDeviceGetDefaultMemPool(&standard, 0));

    for (cudaMemPool_t pool : {own, standard}) {
        int *d_values;
        std::vector<int> values(N);
        for (int round = 0; round < 50; round++) {
            CHECK(cudaMallocFromPoolAsync(&d_values, BYTES, pool, stream));
            fill<<<N / 256, 256, 0, stream>>>(d_values, N, round);
            if (round == 49)
                CHECK(cudaMemcpyAsync(values.data(), d_values, BYTES, cudaMemcpyDeviceToHost, stream));
            CHECK(cudaFreeAsync(d_values, stream));
        }
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(values == std::vector<int>(N, 49));
        REQUIRE(used_bytes(pool) == 0);

        CHECK(cudaMallocFromPoolAsync(&d_values, BYTES, pool, stream));
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(used_bytes(pool) == BYTES);
        CHECK(cudaFree(d_values));
        CHECK(cudaMemPoolTrimTo(pool, 0));
    }
    CHECK(cudaMemPoolDestroy(own));
    CHECK(cudaStreamDestroy(stream));
    puts("result ok");
    return 0;
}
