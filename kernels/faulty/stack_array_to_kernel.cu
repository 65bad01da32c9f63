// fault: A small array on the host stack is passed to a kernel as though arrays were copied by value.
// expect: error[kernel-fault]
// unless: pageable-access
#include <stdio.h>

__global__ void evaluate_cubic(const int coeff[4], int *y, int n) {
    int x = threadIdx.x;
    if (x < n) y[x] = ((coeff[3] * x + coeff[2]) * x + coeff[1]) * x + coeff[0];
}

int main() {
    const int n = 64;
    int coeff[4] = {7, -3, 2, 1};
    int y[n] = {0};
    int *d_y;
    cudaMalloc(&d_y, sizeof(y));
#ifdef FIXED
    int *d_coeff;
    cudaMalloc(&d_coeff, sizeof(coeff));
    cudaMemcpy(d_coeff, coeff, sizeof(coeff), cudaMemcpyHostToDevice);
    evaluate_cubic<<<1, n>>>(d_coeff, d_y, n);
    cudaDeviceSynchronize();
    cudaFree(d_coeff);
#else
    evaluate_cubic<<<1, n>>>(coeff, d_y, n); // BUG
#endif
    cudaMemcpy(y, d_y, sizeof(y), cudaMemcpyDeviceToHost);
    cudaFree(d_y);

    bool ok = true;
    for (int x = 0; x < n; x++) ok = ok && y[x] == x * x * x + 2 * x * x - 3 * x + 7;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
