// fault: every warp of a large grid faults, and the program is stopped before the driver has said so.
// expect: error[kernel-fault]
// status: signal
// options: sync=off
// alone: yes
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

__global__ void store(int *values, size_t stride) { values[(threadIdx.x + 1) * stride] = 1; }

int main() {
    int *values;
    cudaMalloc(&values, 1025 * sizeof *values);
#ifdef FIXED
    store<<<1024, 1024>>>(values, 1);
    puts(cudaDeviceSynchronize() == cudaSuccess ? "result ok" : "result WRONG");
#else
    store<<<1024, 1024>>>(values, 1ull << 30); // BUG
    usleep(700000);
    raise(SIGTERM);
#endif
}
