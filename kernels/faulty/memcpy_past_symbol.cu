// fault: A copy to a symbol is twice the symbol's size.
// expect: error[bad-size]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__constant__ int table[N / 2];

int main() {
    std::vector<int> values(N, 7);
#ifdef FIXED
    CHECK(cudaMemcpyToSymbol(table, values.data(), sizeof(table)));
#else
    cudaMemcpyToSymbol(table, values.data(), BYTES); // BUG
#endif
    puts("result ok");
    return 0;
}
