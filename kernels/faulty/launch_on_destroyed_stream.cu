// fault: The stream is destroyed after the first stage and the second stage is launched on the dead handle.
// expect: error[bad-handle]
// status: 66 signal
#include <stdio.h>

__global__ void number_seats(int *seat) { seat[threadIdx.x] = threadIdx.x + 1; }

__global__ void add_carriage(int *seat, int carriage) { seat[threadIdx.x] += 100 * carriage; }

int main() {
    const int n = 72;
    int *d_seat;
    cudaMalloc(&d_seat, n * sizeof(int));
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    number_seats<<<1, n, 0, stream>>>(d_seat);
    cudaStreamSynchronize(stream);
#ifndef FIXED
    cudaStreamDestroy(stream); // BUG
#endif
    add_carriage<<<1, n, 0, stream>>>(d_seat, 4); // BUG
    cudaDeviceSynchronize();
#ifdef FIXED
    cudaStreamDestroy(stream);
#endif

    int seat[n] = {0};
    cudaMemcpy(seat, d_seat, sizeof(seat), cudaMemcpyDeviceToHost);
    cudaFree(d_seat);
    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && seat[i] == 401 + i;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
