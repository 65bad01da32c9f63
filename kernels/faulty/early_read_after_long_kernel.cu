// fault: The host reads managed output without waiting, after a kernel of 0.3 s and a second, unrelated
//   launch. It then exits, still without a wait.
// expect: warning[host-race]
#include "check.h"

__global__ void ripen(int *days, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) continue;
    days[threadIdx.x] = threadIdx.x + 1;
}

__global__ void unrelated() {}

int main() {
    int *days;
    CHECK(cudaMallocManaged(&days, 1024 * sizeof(int)));
    CHECK(cudaMemset(days, 0, 1024 * sizeof(int)));
    unrelated<<<1, 1>>>(); // Loading a kernel may wait for the device.
    CHECK(cudaDeviceSynchronize());
    ripen<<<1, 1024>>>(days, 600000000); // BUG
    unrelated<<<1, 1>>>();
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
    print_result(days[5] == 6); // BUG
}
