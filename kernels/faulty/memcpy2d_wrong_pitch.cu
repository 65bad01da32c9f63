// fault: cudaMemcpy2D reads a pitched allocation with the row width as the source pitch, so the rows come
//   back sheared.
// expect: warning[bad-pitch]
#include <stdio.h>
#include <vector>

__global__ void draw_ramp(float *image, size_t pitch, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) ((float *)((char *)image + y * pitch))[x] = x + 1000.0f * y;
}

int main() {
    const int width = 100, height = 60;
    const size_t row_bytes = width * sizeof(float);
    float *d_image;
    size_t pitch;
    cudaMallocPitch(&d_image, &pitch, row_bytes, height);
    draw_ramp<<<dim3((width + 15) / 16, (height + 15) / 16), dim3(16, 16)>>>(d_image, pitch, width, height);

    std::vector<float> image(width * height);
#ifdef FIXED
    cudaMemcpy2D(image.data(), row_bytes, d_image, pitch, row_bytes, height, cudaMemcpyDeviceToHost);
#else
    cudaMemcpy2D(image.data(), row_bytes, d_image, row_bytes, row_bytes, height, // BUG
                 cudaMemcpyDeviceToHost);
#endif
    cudaFree(d_image);

    bool ok = true;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) ok = ok && image[y * width + x] == x + 1000.0f * y;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
