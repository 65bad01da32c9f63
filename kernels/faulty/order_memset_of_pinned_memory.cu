// fault: A non-blocking stream uploads pinned memory that cudaMemsetAsync clears. cudaMemset of it would hold
//   the host.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values(7);
    PinnedInts input(7);
    Stream stream;
#ifdef FIXED
    cudaMemset(input, 0, BYTES);
#else
    cudaMemsetAsync(input, 0, BYTES); // BUG
#endif
    cudaMemcpyAsync(values, input, BYTES, cudaMemcpyHostToDevice, stream); // BUG
    print_result(ends_as(values, 0));
}
