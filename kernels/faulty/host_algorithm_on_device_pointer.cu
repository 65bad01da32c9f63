// fault: std::accumulate is run on a raw device pointer.
// expect: error[host-access]
// status: signal
#include "check.h"
#include <numeric>

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    std::vector<int> values(N);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    fill<<<N / 256, 256>>>(d_values, N, 7);
#ifdef FIXED
    cudaMemcpy(values.data(), d_values, BYTES, cudaMemcpyDeviceToHost);
    int sum = std::accumulate(values.begin(), values.end(), 0);
#else
    int sum = std::accumulate(d_values, d_values + N, 0); // BUG
#endif
    print_result(sum == 7 * N);
    cudaFree(d_values);
    return 0;
}
