// fault: Pinned memory is released with the C library's free().
// expect: error[bad-free]
// status: 66 signal
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    int *pinned;
    cudaMallocHost(&pinned, BYTES);
#ifdef FIXED
    CHECK(cudaFreeHost(pinned));
#else
    free(pinned); // BUG
#endif
    puts("result ok");
    return 0;
}
