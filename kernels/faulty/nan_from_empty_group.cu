// fault: An average divides 0 by 0 for items nobody rated, and the NaN flows into the next kernel.
// expect: warning[not-finite]
// says: launch 1 of mean_rating
// says: 4 NaN
// says: index 24
// options: checks=bounds
// tool: hunt
#include <stdio.h>

__global__ void mean_rating(const float *stars, const float *raters, float *mean) {
    int i = threadIdx.x;
#ifdef FIXED
    mean[i] = raters[i] > 0.0f ? stars[i] / raters[i] : 0.0f;
#else
    mean[i] = stars[i] / raters[i];
#endif
}

__global__ void to_percent(float *mean) { mean[threadIdx.x] *= 20.0f; }

int main() {
    const int films = 120;
    float stars[films], raters[films], percent[films] = {0};
    for (int i = 0; i < films; i++) raters[i] = (i + 1) % 25, stars[i] = 4.0f * raters[i];

    float *d_stars, *d_raters, *d_mean;
    cudaMalloc(&d_stars, sizeof(stars));
    cudaMalloc(&d_raters, sizeof(raters));
    cudaMalloc(&d_mean, sizeof(percent));
    cudaMemcpy(d_stars, stars, sizeof(stars), cudaMemcpyHostToDevice);
    cudaMemcpy(d_raters, raters, sizeof(raters), cudaMemcpyHostToDevice);
    mean_rating<<<1, films>>>(d_stars, d_raters, d_mean); // BUG
    to_percent<<<1, films>>>(d_mean);
    cudaMemcpy(percent, d_mean, sizeof(percent), cudaMemcpyDeviceToHost);
    cudaFree(d_stars);
    cudaFree(d_raters);
    cudaFree(d_mean);

    bool ok = true;
    for (int i = 0; i < films; i++) ok = ok && percent[i] == (raters[i] > 0.0f ? 80.0f : 0.0f);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
