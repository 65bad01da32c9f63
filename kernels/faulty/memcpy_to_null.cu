// fault: The upload comes before the allocation, while the pointer is still NULL.
// expect: error[bad-pointer]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values = NULL;
#ifdef FIXED
    cudaMalloc(&d_values, BYTES);
#endif
    cudaMemcpy(d_values, values.data(), BYTES, cudaMemcpyHostToDevice); // BUG
#ifndef FIXED
    cudaMalloc(&d_values, BYTES); // too late
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
