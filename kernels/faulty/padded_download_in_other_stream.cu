// fault: A 2D download of padded rows, in another stream, does not wait for the kernel that draws them.
// expect: warning[stream-race]
#include "check.h"

__global__ void draw(int *canvas) {
    for (long long start = clock64(); clock64() - start < 20000000;) {
    }
    canvas[threadIdx.x] = threadIdx.x + 1;
}

int main() {
    int *d_canvas, rows[8][64] = {};
    cudaStream_t painter, reader;
    cudaStreamCreate(&painter);
    cudaStreamCreate(&reader);
    cudaMalloc(&d_canvas, 8 * 512);
    cudaMemset(d_canvas, 0, 8 * 512);
    draw<<<1, 1024, 0, painter>>>(d_canvas);
#ifdef FIXED
    cudaStreamSynchronize(painter);
#endif
    cudaMemcpy2DAsync(rows, 256, d_canvas, 512, 256, 8, cudaMemcpyDeviceToHost, reader); // BUG
    cudaDeviceSynchronize();
    cudaFree(d_canvas);
    print_result(rows[0][5] == 6);
}
