// fault: The host reads a managed array straight after the launch, without waiting for the kernel.
// expect: warning[host-race]
#include <stdio.h>

__global__ void terminal_speed(float *speed, float drag, int steps) {
    float v = speed[threadIdx.x];
    for (int s = 0; s < steps; s++) v += 0.001f * (10.0f - drag * v);
    speed[threadIdx.x] = v;
}

int main() {
    const int drops = 256;
    float *speed;
    cudaMallocManaged(&speed, drops * sizeof(float));
    for (int i = 0; i < drops; i++) speed[i] = 0.0f;

    terminal_speed<<<1, drops>>>(speed, 2.0f, 2000000); // BUG
#ifdef FIXED
    cudaDeviceSynchronize();
#endif
    bool ok = true;
    for (int i = 0; i < drops; i++) ok = ok && fabsf(speed[i] - 5.0f) < 0.01f; // BUG

    cudaDeviceSynchronize();
    cudaFree(speed);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
