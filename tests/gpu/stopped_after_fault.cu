// Every warp of a large grid faults, and the program is stopped before the driver has said so.
#include <signal.h>
#include <unistd.h>

__global__ void store(int *values, size_t stride) { values[(threadIdx.x + 1) * stride] = 1; }

int main() {
    int *values;
    cudaMalloc(&values, sizeof *values);
    store<<<1024, 1024>>>(values, 1ull << 30);
    usleep(500000);
    raise(SIGTERM);
}
