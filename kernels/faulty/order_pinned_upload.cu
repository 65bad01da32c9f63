// fault: A non-blocking stream reads an asynchronous upload. cudaMemcpy from pinned memory would be over when
//   it returns.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    PinnedInts input(7);
    Stream stream;
#ifdef FIXED
    cudaMemcpy(values, input, BYTES, cudaMemcpyHostToDevice);
#else
    cudaMemcpyAsync(values, input, BYTES, cudaMemcpyHostToDevice); // BUG
#endif
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums); // BUG
    print_result(ends_as(sums, 8));
}
