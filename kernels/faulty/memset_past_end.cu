// fault: A memset starts at an offset but keeps the whole buffer's size.
// expect: error[bad-size]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    CHECK(cudaMemset(d_values + 16, 0, BYTES - 16 * sizeof(int)));
#else
    cudaMemset(d_values + 16, 0, BYTES); // BUG
#endif
    cudaFree(d_values);
    puts("result ok");
    return 0;
}
