// fault: The result pointer is only an alias of one of two ping-pong buffers, yet all three are freed.
// expect: error[double-free]
#include <stdio.h>

__global__ void rotate_ring(const int *from, int *to, int n) {
    int i = threadIdx.x;
    to[(i + 1) % n] = from[i];
}

int main() {
    const int n = 128, steps = 5;
    int ring[n];
    for (int i = 0; i < n; i++) ring[i] = i;

    int *d_even, *d_odd;
    cudaMalloc(&d_even, sizeof(ring));
    cudaMalloc(&d_odd, sizeof(ring));
    cudaMemcpy(d_even, ring, sizeof(ring), cudaMemcpyHostToDevice);
    int *d_latest = d_even;
    for (int s = 0; s < steps; s++) {
        int *d_next = d_latest == d_even ? d_odd : d_even;
        rotate_ring<<<1, n>>>(d_latest, d_next, n);
        d_latest = d_next;
    }
    cudaMemcpy(ring, d_latest, sizeof(ring), cudaMemcpyDeviceToHost);
    cudaFree(d_even);
    cudaFree(d_odd);
#ifndef FIXED
    cudaFree(d_latest); // BUG
#endif

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && ring[(i + steps) % n] == i;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
