// fault: cudaEventElapsedTime is called without waiting for the second event, which happens to be ready.
// expect: warning[host-race]
#include "streams.h"
#include <unistd.h>

int main() {
    DeviceInts values;
    cudaEvent_t start, stop;
    float time = 0;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start));
    fill<<<1, THREADS>>>(values, 7);
    CHECK(cudaEventRecord(stop));
#ifdef FIXED
    while (cudaEventElapsedTime(&time, start, stop) == cudaErrorNotReady) continue;
#else
    usleep(500000);
    cudaEventElapsedTime(&time, start, stop); // BUG
#endif
    print_result(time > 0);
}
