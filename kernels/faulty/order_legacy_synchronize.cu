// fault: Waiting for the legacy stream covers blocking streams, but not the non-blocking one that holds the
//   download.
// expect: warning[host-race]
#include "streams.h"

int main() {
    DeviceInts values(7);
    PinnedInts result;
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, stream); // BUG
    cudaStreamSynchronize(cudaStreamLegacy);
    print_result(result[0] == 7 && result[N - 1] == 7); // BUG
}
