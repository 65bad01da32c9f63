// fault: Index -1 of a stream-ordered block lands in the padding of the block before it.
// expect: error[out-of-bounds]
// says: reaching 4 B before its start
// options: instrument=off
#include "check.h"

__global__ void set(int *values, int first) { values[first + (int)threadIdx.x] = 1; }

int main() {
    const int n = 256;
    int *before, *values;
    CHECK(cudaMallocAsync(&before, n * sizeof(int), 0));
    CHECK(cudaMallocAsync(&values, n * sizeof(int), 0));
#ifdef FIXED
    set<<<1, n>>>(values, 0);
#else
    set<<<1, n>>>(values, -1); // BUG
#endif
    print_result(all_equal(values, n, 1));
}
