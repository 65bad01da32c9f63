// Kernels that change what the next one meets, in ways that a correct kernel cannot notice.
#include "device/patterns.h"

// NaN in every format, and unlike the fill of fresh memory, which hunt ignores.
constexpr unsigned SHARED_PATTERN = 0x7fff7fff;

__device__ static void linger(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) continue;
}

// Holds its place for about two milliseconds, so that another kernel's blocks must take turns.
extern "C" __global__ void cudaguard_crowd(completion *result) {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) ((volatile completion *)result)->done = 1;
    if (threadIdx.x == 0) linger(4000000);
    __syncthreads();
}

extern "C" __global__ void cudaguard_fill_shared(unsigned words) {
    extern __shared__ volatile unsigned shared[];
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) shared[i] = SHARED_PATTERN;
    linger(20000); // So that each multiprocessor gets a block.
}
