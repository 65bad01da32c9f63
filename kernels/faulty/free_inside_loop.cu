// fault: A table needed by every pass is freed at the end of the first pass, and later launches still read
//   it.
// expect: warning[use-after-free]
// then: error[use-after-free]
#include <stdio.h>
#include <vector>

__global__ void add_rainfall(float *level, const float *rain, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) level[i] += rain[i];
}

int main() {
    const int cells = 2048, days = 4;
    std::vector<float> rain(cells, 1.5f), level(cells);
    float *d_level, *d_rain;
    cudaMalloc(&d_level, cells * sizeof(float));
    cudaMalloc(&d_rain, cells * sizeof(float));
    cudaMemset(d_level, 0, cells * sizeof(float));
    cudaMemcpy(d_rain, rain.data(), cells * sizeof(float), cudaMemcpyHostToDevice);

    for (int day = 0; day < days; day++) {
        add_rainfall<<<cells / 256, 256>>>(d_level, d_rain, cells); // BUG
        cudaMemcpy(level.data(), d_level, cells * sizeof(float), cudaMemcpyDeviceToHost);
        printf("day %d: %.1f mm\n", day, level[0]);
#ifndef FIXED
        cudaFree(d_rain); // BUG
#endif
    }
#ifdef FIXED
    cudaFree(d_rain);
#endif
    cudaFree(d_level);

    bool ok = true;
    for (float mm : level) ok = ok && mm == 1.5f * days;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
