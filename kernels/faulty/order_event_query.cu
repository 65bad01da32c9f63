// fault: The host polls an event that was recorded before the work, not after it.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    Stream first, second;
    Event done;
#ifndef FIXED
    cudaEventRecord(done, first);
#endif
    fill<<<BLOCKS, THREADS, 0, first>>>(values, 7); // BUG
#ifdef FIXED
    cudaEventRecord(done, first);
#endif
    while (cudaEventQuery(done) == cudaErrorNotReady) continue;
    add_one<<<BLOCKS, THREADS, 0, second>>>(values, sums); // BUG
    print_result(ends_as(sums, 8));
}
