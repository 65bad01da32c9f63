// fault: A timer's events are made in the primary context, and recorded after the program has made another.
// expect: error[wrong-device]
// says: was given an event of context
// flags: -lcuda
#include <cuda.h>
#include <stdio.h>

__global__ void number_seats(int *seat) { seat[threadIdx.x] = threadIdx.x + 1; }

static void enter_new_context() {
    CUcontext context;
#if CUDA_VERSION >= 13000
    cuCtxCreate(&context, nullptr, 0, 0);
#else
    cuCtxCreate(&context, 0, 0);
#endif
}

int main() {
    const int n = 72;
    cudaEvent_t done;
    cudaEventCreate(&done);
    enter_new_context();
#ifdef FIXED
    cudaEventCreate(&done);
#endif
    int *d_seat, seat[n] = {0};
    cudaMalloc(&d_seat, sizeof seat);
    number_seats<<<1, n>>>(d_seat);
    cudaEventRecord(done); // BUG
    cudaEventSynchronize(done);
    cudaMemcpy(seat, d_seat, sizeof seat, cudaMemcpyDeviceToHost);
    cudaFree(d_seat);
    puts(seat[n - 1] == n ? "result ok" : "result WRONG");
    return 0;
}
