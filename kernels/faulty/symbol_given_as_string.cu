// fault: A symbol is named by a string, which CUDA no longer accepts.
// expect: error[bad-symbol]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__device__ int table[N];

int main() {
    std::vector<int> values(N, 7);
    std::vector<int> back(N);
#ifdef FIXED
    cudaMemcpyToSymbol(table, values.data(), BYTES);
#else
    cudaMemcpyToSymbol("table", values.data(), BYTES); // BUG
#endif
    cudaMemcpyFromSymbol(back.data(), table, BYTES);
    print_result(back == values);
    return 0;
}
