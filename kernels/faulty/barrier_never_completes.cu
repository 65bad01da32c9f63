// fault: One warp waits for a flag that the others set only after a barrier (cut off here after 3 s).
// expect: warning[hang]
// options: hang_timeout=1
// says: wait 96 of the block's 128 threads, starting with thread (32,0,0) of block (0,0,0)
// says: starting with thread (32,0,0) of block (2,0,0)
#include "arrays.h"

__device__ unsigned long long now() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

__global__ void meet(volatile int *flags) {
#ifdef FIXED
    __syncthreads();
    flags[blockIdx.x] = 1;
#endif
    for (auto start = now(); threadIdx.x < 32 && !flags[blockIdx.x] && now() - start < 3000000000;) continue;
    __syncthreads();
    flags[blockIdx.x] = 1;
}

int main() {
    DeviceArray<int> flags(3, 0);
    meet<<<3, 128>>>(flags.data); // BUG
    print_result(flags.holds_only(1));
}
