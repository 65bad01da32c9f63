// fault: A kernel in the first of two contexts is given NULL, and the program next waits in the second.
// expect: error[kernel-fault]
// says: launch 3 of mark
// says: 1 error,
// flags: -lcuda
#include <cuda.h>
#include <stdio.h>

__global__ void mark(int *cell) { *cell = 1; } // BUG-DEVICE

int main() {
    CUcontext first, second;
    int *cells[2];
    cudaMalloc(&cells[0], sizeof(int));
    cuCtxGetCurrent(&first);
    mark<<<1, 1>>>(cells[0]);
#if CUDA_VERSION >= 13000
    cuCtxCreate(&second, nullptr, 0, 0);
#else
    cuCtxCreate(&second, 0, 0);
#endif
    cudaMalloc(&cells[1], sizeof(int));
    mark<<<1, 1>>>(cells[1]);
    cudaDeviceSynchronize();

    cuCtxSetCurrent(first);
#ifndef FIXED
    cells[0] = nullptr;
#endif
    mark<<<1, 1>>>(cells[0]); // BUG
    cuCtxSetCurrent(second);
    bool ok = cudaDeviceSynchronize() == cudaSuccess;
    cuCtxSetCurrent(first);
    ok &= cudaDeviceSynchronize() == cudaSuccess;
    cuCtxSetCurrent(second);
    ok &= cudaDeviceSynchronize() == cudaSuccess;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
