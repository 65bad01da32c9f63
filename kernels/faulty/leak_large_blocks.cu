// fault: Every step allocates 4 MiB and loses the pointer.
// expect: warning[leak]
#include "check.h"

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

bool step(int value) {
    const int n = 1 << 20;
    int *d_values;
    cudaMalloc(&d_values, n * sizeof(int)); // BUG
    fill<<<n / 256, 256>>>(d_values, n, value);
    bool ok = all_equal(d_values, 16, value);
#ifdef FIXED
    cudaFree(d_values);
#endif
    return ok;
}

int main() {
    bool ok = true;
    for (int i = 0; i < 150; i++) ok = step(i) && ok;
    print_result(ok);
    return 0;
}
