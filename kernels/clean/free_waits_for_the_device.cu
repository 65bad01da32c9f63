// clean: The program's only wait for a slow kernel is the one inside cudaFree.
#include "check.h"

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

__global__ void slow_copy(const int *from, int *to) {
    for (long long start = clock64(); clock64() - start < 2000000000ll;) continue;
    *to = *from;
}

int main() {
    int *d_value, *result;
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&d_value, sizeof(int)));
    CHECK(cudaMallocHost(&result, sizeof(int)));
    *result = 0;
    fill<<<1, 1, 0, stream>>>(d_value, 1, 7);
    slow_copy<<<1, 1, 0, stream>>>(d_value, result);
    CHECK(cudaFree(d_value));
    REQUIRE(*result == 7);
    CHECK(cudaFreeHost(result));
    CHECK(cudaStreamDestroy(stream));
    puts("result ok");
    return 0;
}
