// fault: The host reads an asynchronous download at once. cudaMemcpy to pinned memory would be over when it
//   returns.
// expect: warning[host-race]
#include "streams.h"

int main() {
    DeviceInts values(7);
    PinnedInts result;
#ifdef FIXED
    cudaMemcpy(result, values, BYTES, cudaMemcpyDeviceToHost);
#else
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, 0); // BUG
#endif
    print_result(result[0] == 7 && result[N - 1] == 7); // BUG
}
