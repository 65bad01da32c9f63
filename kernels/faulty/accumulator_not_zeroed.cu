// fault: A freshly allocated accumulator is added to without being cleared, which shows once the allocation
//   is recycled.
// expect: warning[uninitialized-read]
// options: instrument=off
// says: of sum_of_squares
// says: argument 3
// tool: hunt
#include <stdio.h>
#include <vector>

__global__ void sum_of_squares(const float *v, int n, float *sum) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(sum, v[i] * v[i]);
}

float energy(const float *d_v, int n) {
    float *d_sum, sum = 0.0f;
    cudaMalloc(&d_sum, sizeof(float));
#ifdef FIXED
    cudaMemset(d_sum, 0, sizeof(float));
#endif
    sum_of_squares<<<(n + 255) / 256, 256>>>(d_v, n, d_sum); // BUG
    cudaMemcpy(&sum, d_sum, sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(d_sum);
    return sum;
}

int main() {
    const int n = 2000;
    std::vector<float> v(n, 2.0f);
    float *d_v;
    cudaMalloc(&d_v, n * sizeof(float));
    cudaMemcpy(d_v, v.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    float whole = energy(d_v, n);
    float first_half = energy(d_v, n / 2);
    cudaFree(d_v);
    puts(whole == 8000.0f && first_half == 4000.0f ? "result ok" : "result WRONG");
    return 0;
}
