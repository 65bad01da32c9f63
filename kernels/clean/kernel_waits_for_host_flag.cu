// clean: A kernel ends only once the host, after the launch has returned, sets a mapped flag.
#include "check.h"

__global__ void echo(volatile int *flag, int *out) {
    while (*flag == 0) continue;
    *out = *flag;
}

int main() {
    int *flag, *d_flag, *d_out;
    CHECK(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
    CHECK(cudaHostGetDevicePointer(&d_flag, flag, 0));
    CHECK(cudaMalloc(&d_out, sizeof(int)));
    for (int round = 1; round <= 3; round++) {
        *(volatile int *)flag = 0;
        echo<<<1, 1>>>(d_flag, d_out);
        REQUIRE(cudaStreamQuery(0) == cudaErrorNotReady);
        *(volatile int *)flag = round;
        REQUIRE(all_equal(d_out, 1, round));
    }
    CHECK(cudaFree(d_out));
    CHECK(cudaFreeHost(flag));
    puts("result ok");
    return 0;
}
