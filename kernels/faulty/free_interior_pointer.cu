// fault: cudaFree is given a pointer that was advanced through the buffer.
// expect: error[bad-free]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    int *cursor = d_values + N / 2;
#ifdef FIXED
    CHECK(cudaFree(cursor - N / 2));
#else
    cudaFree(cursor); // BUG
#endif
    puts("result ok");
    return 0;
}
