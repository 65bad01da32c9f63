// fault: The host pitch is given in elements, so it is less than the row's width.
// expect: error[bad-pitch]
#include "check.h"

const int N = 1024;

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    size_t pitch, row_bytes = 64 * sizeof(int);
    cudaMallocPitch(&d_values, &pitch, row_bytes, N / 64);
#ifdef FIXED
    cudaMemcpy2D(d_values, pitch, values.data(), row_bytes, row_bytes, N / 64, cudaMemcpyHostToDevice);
#else
    cudaMemcpy2D(d_values, pitch, values.data(), 64, row_bytes, N / 64, cudaMemcpyHostToDevice); // BUG
#endif
    print_result(all_equal(d_values, 64, 7));
    cudaFree(d_values);
    return 0;
}
