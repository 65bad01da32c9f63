// fault: A cudaMalloc buffer is released with the C library's free().
// expect: error[bad-free]
// status: signal
#include <stdio.h>
#include <stdlib.h>

__global__ void digit_sums(int *sums, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int sum = 0;
    for (int rest = i; rest > 0; rest /= 10) sum += rest % 10;
    sums[i] = sum;
}

int main() {
    const int n = 1000;
    int *sums = (int *)malloc(n * sizeof(int));
    int *sums_gpu;
    cudaMalloc(&sums_gpu, n * sizeof(int));
    digit_sums<<<(n + 255) / 256, 256>>>(sums_gpu, n);
    cudaMemcpy(sums, sums_gpu, n * sizeof(int), cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && sums[i] == i % 10 + i / 10 % 10 + i / 100;
    free(sums);
#ifdef FIXED
    cudaFree(sums_gpu);
#else
    free(sums_gpu); // BUG
#endif
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
