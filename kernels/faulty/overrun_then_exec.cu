// fault: an overrun through a stored pointer, in a program that ends by running another.
// expect: error[out-of-bounds]
#include <stdio.h>
#include <unistd.h>

struct Particles {
    float *x;
};

__global__ void reset(const Particles *particles, int count) {
    if (threadIdx.x < count) particles->x[threadIdx.x] = 1; // BUG-DEVICE
}

int main() {
    Particles particles, *on_device;
    cudaMalloc(&particles.x, 100 * sizeof(float));
    cudaMalloc(&on_device, sizeof particles);
    cudaMemcpy(on_device, &particles, sizeof particles, cudaMemcpyHostToDevice);
#ifdef FIXED
    int count = 100;
#else
    int count = 101;
#endif
    reset<<<1, 128>>>(on_device, count); // BUG
    puts(cudaDeviceSynchronize() == cudaSuccess ? "result ok" : "result WRONG");
    fflush(stdout);
    execlp("true", "true", (char *)nullptr);
}
