// fault: The program relied on the wait inside cudaFree, and lost it by changing to cudaFreeAsync.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    Stream first, second;
    int *scratch;
#ifdef FIXED
    cudaMalloc(&scratch, BYTES);
#else
    cudaMallocAsync(&scratch, BYTES, first);
#endif
    fill<<<BLOCKS, THREADS, 0, first>>>(values, 7); // BUG
#ifdef FIXED
    cudaFree(scratch);
#else
    cudaFreeAsync(scratch, first);
#endif
    add_one<<<BLOCKS, THREADS, 0, second>>>(values, sums); // BUG
    print_result(ends_as(sums, 8));
}
