// fault: Each host thread has its own per-thread stream. Both wait for the legacy stream, but not for each
//   other.
// expect: warning[stream-race]
#include "streams.h"
#include <thread>

int main() {
    DeviceInts values, sums;
#ifdef FIXED
    cudaStream_t producer = cudaStreamLegacy;
#else
    cudaStream_t producer = cudaStreamPerThread;
#endif
    fill<<<BLOCKS, THREADS, 0, producer>>>(values, 7); // BUG
    std::thread([&] {
        add_one<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(values, sums); // BUG
        cudaStreamSynchronize(cudaStreamPerThread);
    }).join();
    print_result(ends_as(sums, 8));
}
