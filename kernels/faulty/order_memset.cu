// fault: cudaMemset of device memory does not hold the host, and a non-blocking stream does not wait for it.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values(7), sums;
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    cudaMemset(values, 0, BYTES);                          // BUG
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums); // BUG
    print_result(ends_as(sums, 1));
}
