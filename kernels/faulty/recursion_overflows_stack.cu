// fault: A device function recurses deeper than the default stack allows.
// expect: error[stack-overflow]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

// On one line, since any instruction of it may be the first to touch the new frame.
__device__ __noinline__ int walk(volatile int *p, int n) { return n ? walk(p, n - 1) * *p : 7; } // BUG-DEVICE

__global__ void descend(int *values, int depth) {
    values[0] = 1;
    values[0] = walk(values, depth);
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    descend<<<1, 1>>>(d_values, 4);
#else
    descend<<<1, 1>>>(d_values, 1000000); // BUG
#endif
    print_result(all_equal(d_values, 1, 7));
    cudaFree(d_values);
    return 0;
}
