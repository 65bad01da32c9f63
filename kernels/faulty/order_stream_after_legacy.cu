// fault: A non-blocking stream reads what the legacy stream writes. A blocking stream would wait for it.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    fill<<<BLOCKS, THREADS, 0, cudaStreamLegacy>>>(values, 7); // BUG
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums);     // BUG
    print_result(ends_as(sums, 8));
}
