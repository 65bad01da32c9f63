// fault: A blocking stream reads what the per-thread stream writes. Only the legacy stream would wait for it.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    Stream stream(cudaStreamDefault);
    fill<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(values, 7); // BUG
#ifdef FIXED
    add_one<<<BLOCKS, THREADS, 0, cudaStreamLegacy>>>(values, sums);
#else
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums); // BUG
#endif
    print_result(ends_as(sums, 8));
}
