// fault: The host refills a pinned buffer that an asynchronous upload may still be reading.
// expect: warning[host-race]
#include "streams.h"

int main() {
    DeviceInts values;
    PinnedInts input(7);
    Stream stream;
    cudaMemcpyAsync(values, input, BYTES, cudaMemcpyHostToDevice, stream); // BUG
#ifdef FIXED
    cudaStreamSynchronize(stream);
#endif
    for (int i = 0; i < N; i++) input[i] = 8; // BUG
    print_result(ends_as(values, 7));
}
