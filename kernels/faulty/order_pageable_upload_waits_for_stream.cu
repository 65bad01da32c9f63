// fault: The host relies on a device-to-device cudaMemcpy to wait for earlier work. An upload from pageable
//   memory would.
// expect: warning[host-race]
#include "streams.h"

int main() {
    DeviceInts values(7);
    PinnedInts result;
    DeviceInts next, spare;
    std::vector<int> input(N);
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, 0); // BUG
#ifdef FIXED
    cudaMemcpy(next, input.data(), BYTES, cudaMemcpyHostToDevice);
#else
    cudaMemcpy(next, spare, BYTES, cudaMemcpyDeviceToDevice);
#endif
    print_result(result[0] == 7 && result[N - 1] == 7); // BUG
}
