// A program that uses device 0, and with CHOOSES could use another.
#include <cuda_runtime_api.h>

int main(void) {
    void *values;
#ifdef CHOOSES
    cudaSetDevice(0);
#endif
    return (int)cudaMalloc(&values, 1000);
}
