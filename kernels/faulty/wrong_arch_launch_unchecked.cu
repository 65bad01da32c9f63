// fault: The program is built only for a newer GPU and never checks the launch, so the kernel silently does
//   not run.
// expect: error[no-kernel-image]
// unless: sm_100-or-later
// flags: -arch=sm_100
#include <stdio.h>

__host__ __device__ int pentagonal(int k) { return k * (3 * k - 1) / 2; }

__global__ void list_pentagonals(int *out) { out[threadIdx.x] = pentagonal(threadIdx.x); }

int main() {
    const int n = 100;
    int numbers[n] = {0};
    int *d_numbers;
    cudaMalloc(&d_numbers, sizeof(numbers));
    list_pentagonals<<<1, n>>>(d_numbers); // BUG
#ifdef FIXED
    // Both variants share the build flags, so the repair is to notice and use the CPU.
    if (cudaGetLastError() != cudaSuccess) {
        for (int k = 0; k < n; k++) numbers[k] = pentagonal(k);
        cudaMemcpy(d_numbers, numbers, sizeof(numbers), cudaMemcpyHostToDevice);
    }
#endif
    cudaMemcpy(numbers, d_numbers, sizeof(numbers), cudaMemcpyDeviceToHost);
    cudaFree(d_numbers);

    bool ok = true;
    for (int k = 0; k < n; k++) ok = ok && numbers[k] == pentagonal(k);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
