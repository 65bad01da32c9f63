// fault: cudaMemcpy to pageable memory waits for blocking streams, but not for the non-blocking one that
//   writes its source.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values;
    std::vector<int> result(N);
#ifdef FIXED
    Stream stream(cudaStreamDefault);
#else
    Stream stream(cudaStreamNonBlocking);
#endif
    fill<<<BLOCKS, THREADS, 0, stream>>>(values, 7);                  // BUG
    cudaMemcpy(result.data(), values, BYTES, cudaMemcpyDeviceToHost); // BUG
    print_result(host_equal(result.data(), N, 7));
}
