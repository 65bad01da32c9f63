// fault: A table on the device still points to a buffer that was freed and replaced.
// expect: error[kernel-fault]
// options: instrument=off
// inside: error[use-after-free]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill_first_row(int **rows, int value) {
    rows[0][threadIdx.x] = value; // BUG-DEVICE
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    int **d_rows;
    cudaMalloc(&d_rows, sizeof(int *));
    cudaMemcpy(d_rows, &d_values, sizeof(int *), cudaMemcpyHostToDevice);
    cudaFree(d_values); // BUG
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    cudaMemcpy(d_rows, &d_values, sizeof(int *), cudaMemcpyHostToDevice);
#endif
    fill_first_row<<<1, N>>>(d_rows, 7); // BUG
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    cudaFree(d_rows);
    return 0;
}
