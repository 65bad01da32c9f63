// fault: One kernel argument is the malloc'd host array instead of its device copy.
// expect: error[kernel-fault]
// unless: pageable-access
#include <stdio.h>
#include <stdlib.h>

__global__ void advance(float *position, const float *velocity, float dt, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) position[i] += velocity[i] * dt;
}

int main() {
    const int n = 5000;
    size_t bytes = n * sizeof(float);
    float *h_pos = (float *)malloc(bytes), *h_vel = (float *)malloc(bytes);
    for (int i = 0; i < n; i++) h_pos[i] = i, h_vel[i] = 8.0f;

    float *d_pos, *d_vel;
    cudaMalloc(&d_pos, bytes);
    cudaMalloc(&d_vel, bytes);
    cudaMemcpy(d_pos, h_pos, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_vel, h_vel, bytes, cudaMemcpyHostToDevice);
#ifdef FIXED
    advance<<<(n + 255) / 256, 256>>>(d_pos, d_vel, 0.25f, n);
#else
    advance<<<(n + 255) / 256, 256>>>(d_pos, h_vel, 0.25f, n); // BUG
#endif
    cudaMemcpy(h_pos, d_pos, bytes, cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && h_pos[i] == i + 2.0f;
    cudaFree(d_pos);
    cudaFree(d_vel);
    free(h_pos);
    free(h_vel);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
