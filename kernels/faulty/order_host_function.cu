// fault: The host waits for a host function that is not in the download's stream.
// expect: warning[host-race]
#include "streams.h"
#include <atomic>

void announce(void *called) { *(std::atomic<bool> *)called = true; }

int main() {
    DeviceInts values(7);
    PinnedInts result;
    Stream first, second;
    std::atomic<bool> called{false};
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, first); // BUG
#ifdef FIXED
    cudaLaunchHostFunc(first, announce, &called);
#else
    cudaLaunchHostFunc(second, announce, &called);
#endif
    while (!called) continue;
    print_result(result[0] == 7 && result[N - 1] == 7); // BUG
}
