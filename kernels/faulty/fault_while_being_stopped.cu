// fault: every warp of a large grid faults, and the program is stopped before the driver has said so.
// expect: error[kernel-fault]
// status: signal
// flags: -ldl
// options: sync=off,instrument=off
// alone: yes
#include <dlfcn.h>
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
    // The driver loads its debugger when it has noticed the fault, well before the dump is done.
    for (int tries = 0; tries < 500 && !dlopen("libcudadebugger.so.1", RTLD_LAZY | RTLD_NOLOAD); tries++)
        usleep(10000);
    raise(SIGTERM);
#endif
}
