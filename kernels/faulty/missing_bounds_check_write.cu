// fault: With no bounds check, the last block's spare threads write 96 bytes past the buffer, inside the
//   allocator's padding.
// expect: error[out-of-bounds]
// options: instrument=off
#include <stdio.h>
#include <vector>

__global__ void time_axis(float *t, int n, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
    if (i < n) t[i] = i * dt;
#else
    t[i] = i * dt; // BUG-DEVICE
#endif
}

int main() {
    const int n = 1000;
    float *d_t;
    cudaMalloc(&d_t, n * sizeof(float));
    time_axis<<<(n + 255) / 256, 256>>>(d_t, n, 0.125f); // BUG
    std::vector<float> t(n);
    cudaMemcpy(t.data(), d_t, n * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(d_t);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && t[i] == i * 0.125f;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
