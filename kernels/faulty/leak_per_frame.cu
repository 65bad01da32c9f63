// fault: Every frame allocates a scratch image on the device and never frees it.
// expect: warning[leak]
#include <stdio.h>

__global__ void paint(unsigned char *image, int frame) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    image[i] = (i + frame) % 256;
}

__global__ void count_bright(const unsigned char *image, int *bright) {
    if (image[blockIdx.x * blockDim.x + threadIdx.x] >= 192) atomicAdd(bright, 1);
}

void process_frame(int frame, int pixels, int *d_bright) {
    unsigned char *d_image;
    cudaMalloc(&d_image, pixels); // BUG
    paint<<<pixels / 256, 256>>>(d_image, frame);
    count_bright<<<pixels / 256, 256>>>(d_image, d_bright);
    cudaDeviceSynchronize();
#ifdef FIXED
    cudaFree(d_image);
#endif
}

int main() {
    const int frames = 150, pixels = 128 * 128;
    int *d_bright, bright = 0;
    cudaMalloc(&d_bright, sizeof(int));
    cudaMemset(d_bright, 0, sizeof(int));
    for (int frame = 0; frame < frames; frame++) process_frame(frame, pixels, d_bright);
    cudaMemcpy(&bright, d_bright, sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(d_bright);
    puts(bright == frames * pixels / 4 ? "result ok" : "result WRONG");
    return 0;
}
