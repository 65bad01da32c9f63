// fault: Every step allocates pinned scratch space and never frees it.
// expect: warning[leak]
#include "check.h"

const int N = 1024;

__global__ void count_up(int *scratch, int *total) {
    scratch[threadIdx.x] = 1;
    atomicAdd(total, scratch[threadIdx.x]);
}

void step(int *d_total) {
    int *scratch;
    cudaMallocHost(&scratch, N * sizeof(int)); // BUG
    count_up<<<1, N>>>(scratch, d_total);
#ifdef FIXED
    cudaFreeHost(scratch);
#endif
}

int main() {
    int *d_total;
    cudaMalloc(&d_total, sizeof(int));
    cudaMemset(d_total, 0, sizeof(int));
    for (int i = 0; i < 100; i++) step(d_total);
    print_result(all_equal(d_total, 1, 100 * N));
    cudaFree(d_total);
    return 0;
}
