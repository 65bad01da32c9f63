// fault: A kernel traps on a divisor of zero, and the failure goes unchecked.
// expect: error[kernel-trap]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void divide(int *values, int divisor) {
    if (divisor == 0) asm volatile("trap;"); // BUG-DEVICE
    values[threadIdx.x] = 14 / divisor;
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    divide<<<1, N>>>(d_values, 2);
#else
    divide<<<1, N>>>(d_values, 0); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
