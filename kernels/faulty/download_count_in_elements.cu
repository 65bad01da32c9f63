// fault: A download's size is the number of ints rather than bytes.
// expect: warning[count-in-elements]
#include "check.h"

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
#else
    cudaMemcpy(values.data(), d_values, N, cudaMemcpyDeviceToHost); // BUG
#endif
    cudaFree(d_values);
    print_result(values == std::vector<int>(N, 7));
    return 0;
}
