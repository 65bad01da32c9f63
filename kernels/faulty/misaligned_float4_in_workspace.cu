// fault: A colour array is carved out of a shared workspace after 250 floats, so its float4 stores are not
//   16-byte aligned.
// expect: error[misaligned-access]
#include <stdio.h>
#include <vector>

__global__ void shade(const float *brightness, float *rgba, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float b = brightness[i];
    reinterpret_cast<float4 *>(rgba)[i] = make_float4(b, b * 0.5f, b * 0.25f, 1.0f); // BUG-DEVICE
}

int main() {
    const int stars = 250;
#ifdef FIXED
    const int rgba_offset = (stars + 3) / 4 * 4;
#else
    const int rgba_offset = stars;
#endif
    std::vector<float> brightness(stars, 0.5f), rgba(4 * stars);
    float *d_workspace;
    cudaMalloc(&d_workspace, (rgba_offset + 4 * stars) * sizeof(float));
    float *d_rgba = d_workspace + rgba_offset;
    cudaMemcpy(d_workspace, brightness.data(), stars * sizeof(float), cudaMemcpyHostToDevice);
    shade<<<(stars + 127) / 128, 128>>>(d_workspace, d_rgba, stars); // BUG
    cudaMemcpy(rgba.data(), d_rgba, rgba.size() * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(d_workspace);

    bool ok = true;
    for (int i = 0; i < stars; i++) ok = ok && rgba[4 * i + 1] == 0.25f && rgba[4 * i + 3] == 1.0f;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
