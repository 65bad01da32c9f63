// fault: The loop that sets up a managed array runs one element too far.
// expect: error[out-of-bounds]
// says: the host wrote
#include "check.h"

__global__ void add(const float *x, float *y) { y[threadIdx.x] += x[threadIdx.x]; }

int main() {
    const int n = 1024;
    float *x, *y;
    cudaMallocManaged(&x, n * sizeof(float));
    cudaMallocManaged(&y, n * sizeof(float));
    for (int i = 0; i < n; i++) y[i] = 2;
#ifdef FIXED
    for (int i = 0; i < n; i++) x[i] = 1;
#else
    for (int i = 0; i <= n; i++) x[i] = 1; // BUG
#endif
    add<<<1, n>>>(x, y);
    cudaDeviceSynchronize();
    print_result(y[0] == 3 && y[n - 1] == 3);
}
