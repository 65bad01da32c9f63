// fault: A size is computed as begin minus end.
// expect: error[bad-size]
// status: 66 signal
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    int begin = 0, end = N;
#ifdef FIXED
    cudaMemcpy(d_values, values.data(), (end - begin) * sizeof(int), cudaMemcpyHostToDevice);
#else
    cudaMemcpy(d_values, values.data(), (begin - end) * sizeof(int), cudaMemcpyHostToDevice); // BUG
#endif
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
