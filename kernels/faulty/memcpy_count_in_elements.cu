// fault: The upload's size is the number of floats rather than bytes, so three quarters of the input never
//   arrive.
// expect: warning[count-in-elements]
#include <stdio.h>
#include <vector>

__global__ void clip(const float *in, float *out, int n, float limit) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = fminf(in[i], limit);
}

int main() {
    const int n = 4096;
    std::vector<float> signal(n), clipped(n);
    for (int i = 0; i < n; i++) signal[i] = 1.0f + i % 10;

    float *d_signal, *d_clipped;
    cudaMalloc(&d_signal, n * sizeof(float));
    cudaMalloc(&d_clipped, n * sizeof(float));
#ifdef FIXED
    cudaMemcpy(d_signal, signal.data(), signal.size() * sizeof(float), cudaMemcpyHostToDevice);
#else
    cudaMemcpy(d_signal, signal.data(), signal.size(), cudaMemcpyHostToDevice); // BUG
#endif
    clip<<<n / 256, 256>>>(d_signal, d_clipped, n, 6.0f); // BUG
    cudaMemcpy(clipped.data(), d_clipped, n * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(d_signal);
    cudaFree(d_clipped);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && clipped[i] == fminf(signal[i], 6.0f);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
