// fault: a global object frees its buffer after the runtime has shut down, and aborts on the error.
// expect: error[bad-free]
// says: after CUDA had shut down
// status: signal
#include <stdio.h>
#include <stdlib.h>

struct Palette {
    int *colours = nullptr;

    ~Palette() {
        cudaError_t status = cudaFree(colours); // BUG
#ifdef FIXED
        if (status == cudaErrorCudartUnloading) return;
#endif
        if (status != cudaSuccess) abort();
    }
};

static Palette palette;

__global__ void grey_ramp(int *colours) { colours[threadIdx.x] = threadIdx.x * 0x010101; }

int main() {
    int colours[256] = {0};
    cudaMalloc(&palette.colours, sizeof colours);
    grey_ramp<<<1, 256>>>(palette.colours);
    cudaMemcpy(colours, palette.colours, sizeof colours, cudaMemcpyDeviceToHost);
    puts(colours[255] == 0xffffff ? "result ok" : "result WRONG");
    fflush(stdout);
}
