// fault: The host polls the wrong stream.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    Stream first, second;
    fill<<<BLOCKS, THREADS, 0, first>>>(values, 7); // BUG
#ifdef FIXED
    while (cudaStreamQuery(first) == cudaErrorNotReady) continue;
#else
    while (cudaStreamQuery(second) == cudaErrorNotReady) continue;
#endif
    add_one<<<BLOCKS, THREADS, 0, second>>>(values, sums); // BUG
    print_result(ends_as(sums, 8));
}
