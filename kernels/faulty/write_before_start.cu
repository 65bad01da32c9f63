// fault: A kernel starts at element -1 of its buffer.
// expect: error[out-of-bounds]
// options: instrument=off
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill_from(int *values, int first, int value) { values[first + (int)threadIdx.x] = value; }

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    fill_from<<<1, N>>>(d_values, 0, 7);
#else
    fill_from<<<1, N>>>(d_values, -1, 7); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
