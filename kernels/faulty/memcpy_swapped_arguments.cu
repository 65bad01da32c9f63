// fault: An upload lists its source before its destination.
// expect: error[wrong-direction]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    cudaMemcpy(d_values, values.data(), BYTES, cudaMemcpyHostToDevice);
#else
    cudaMemcpy(values.data(), d_values, BYTES, cudaMemcpyHostToDevice); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
