// fault: Device memory is released with cudaFreeHost.
// expect: error[bad-free]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    CHECK(cudaFree(d_values));
#else
    cudaFreeHost(d_values); // BUG
#endif
    puts("result ok");
    return 0;
}
