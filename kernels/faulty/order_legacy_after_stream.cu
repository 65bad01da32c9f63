// fault: The legacy stream reads what a non-blocking stream writes. It would wait for a blocking stream.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    fill<<<BLOCKS, THREADS, 0, stream>>>(values, 7);                 // BUG
    add_one<<<BLOCKS, THREADS, 0, cudaStreamLegacy>>>(values, sums); // BUG
    print_result(ends_as(sums, 8));
}
