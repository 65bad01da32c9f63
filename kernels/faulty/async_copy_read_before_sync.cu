// fault: The host reads the pinned destination of cudaMemcpyAsync without waiting for the stream.
// expect: warning[host-race]
#include <stdio.h>

__global__ void cool_down(float *temperature, float room, int steps) {
    float t = 90.0f + threadIdx.x;
    for (int s = 0; s < steps; s++) t += 0.001f * (room - t);
    temperature[threadIdx.x] = t;
}

int main() {
    const int cups = 64;
    float *temperature, *d_temperature;
    cudaMallocHost(&temperature, cups * sizeof(float));
    cudaMalloc(&d_temperature, cups * sizeof(float));
    for (int i = 0; i < cups; i++) temperature[i] = 0.0f;
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    cool_down<<<1, cups, 0, stream>>>(d_temperature, 21.0f, 2000000);
    cudaMemcpyAsync(temperature, d_temperature, cups * sizeof(float), cudaMemcpyDeviceToHost, stream); // BUG
#ifdef FIXED
    cudaStreamSynchronize(stream);
#endif
    bool ok = true;
    for (int i = 0; i < cups; i++) ok = ok && fabsf(temperature[i] - 21.0f) < 0.1f; // BUG

    cudaDeviceSynchronize();
    cudaStreamDestroy(stream);
    cudaFree(d_temperature);
    cudaFreeHost(temperature);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
