// fault: Pinned memory is released with cudaFree.
// expect: error[bad-free]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    int *pinned;
    cudaMallocHost(&pinned, BYTES);
#ifdef FIXED
    CHECK(cudaFreeHost(pinned));
#else
    cudaFree(pinned); // BUG
#endif
    puts("result ok");
    return 0;
}
