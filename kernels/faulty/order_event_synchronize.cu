// fault: The host waits for an event that was recorded before the download, not after it.
// expect: warning[host-race]
#include "streams.h"

int main() {
    DeviceInts values(7);
    PinnedInts result;
    Stream first;
    Event done;
#ifndef FIXED
    cudaEventRecord(done, first);
#endif
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, first); // BUG
#ifdef FIXED
    cudaEventRecord(done, first);
#endif
    cudaEventSynchronize(done);
    print_result(result[0] == 7 && result[N - 1] == 7); // BUG
}
