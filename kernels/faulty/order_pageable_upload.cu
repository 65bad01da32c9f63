// fault: cudaMemcpy from pageable memory may return before the device has the bytes, and a non-blocking
//   stream does not wait for it.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    std::vector<int> input(N, 7);
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    cudaMemcpy(values, input.data(), BYTES, cudaMemcpyHostToDevice); // BUG
    add_one<<<BLOCKS, THREADS, 0, stream>>>(values, sums);           // BUG
    print_result(ends_as(sums, 8));
}
