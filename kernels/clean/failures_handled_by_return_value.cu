// clean: Calls fail and are handled by their return value alone, with no call of cudaGetLastError.
// flags: -O0
#include "check.h"

const int N = 1024;

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int *allocate_at_most(size_t bytes) {
    int *block;
    while (cudaMalloc(&block, bytes) != cudaSuccess) bytes >>= 15;
    return block;
}

cudaError_t choose_device(int device) { return cudaSetDevice(device); }

int main() {
    if (choose_device(63) != cudaSuccess) CHECK(choose_device(0));
    int *d_values = allocate_at_most((size_t)1 << 57);

    std::vector<int> pageable(N);
    unsigned flags;
    bool pinned = cudaHostGetFlags(&flags, pageable.data()) == cudaSuccess;
    REQUIRE(!pinned);

    int n = N, value = 7, threads = 4096;
    void *arguments[] = {&d_values, &n, &value};
    for (;; threads /= 2) {
        cudaError_t status = cudaLaunchKernel((void *)fill, (N + threads - 1) / threads, threads, arguments);
        if (status == cudaSuccess) break;
        REQUIRE(threads > 32);
    }
    while (cudaStreamQuery(0) == cudaErrorNotReady) continue;
    REQUIRE(threads == 1024 && all_equal(d_values, N, 7));
    CHECK(cudaFree(d_values));
    puts("result ok");
    return 0;
}
