// clean: A kernel holds the stream until the host has queued 950 launches, as benchmarks do.
#include "check.h"
#include "timer.h"

__global__ void gate(volatile int *flags) {
    for (unsigned long long start = now_ns(); !flags[0];)
        if (now_ns() - start > 3000000000ull) {
            flags[1] = 1;
            return;
        }
}
__global__ void step(int *v) { ++*v; }

int main() {
    int *flags, *v, queued = 0;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocHost(&flags, 2 * sizeof(int)));
    CHECK(cudaMalloc(&v, sizeof(int)));
    CHECK(cudaMemset(v, 0, sizeof(int)));
    step<<<1, 1, 0, stream>>>(v);
    CHECK(cudaDeviceSynchronize());
    volatile int *shared = flags;
    shared[0] = shared[1] = 0;
    gate<<<1, 1, 0, stream>>>(flags);
    for (int i = 0; i < 950; i++) {
        step<<<1, 1, 0, stream>>>(v);
        queued += !shared[1];
    }
    shared[0] = 1;
    CHECK(cudaDeviceSynchronize());
    printf("%d launches were queued while the gate held\n", queued);
    print_result(!shared[1]);
}
