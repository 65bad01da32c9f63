// fault: cudaMemcpy within the device does not hold the host, and a non-blocking stream does not wait for it.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts input(7), values, sums;
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    cudaMemcpy(values, input, BYTES, cudaMemcpyDeviceToDevice); // BUG
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums);      // BUG
    print_result(ends_as(sums, 8));
}
