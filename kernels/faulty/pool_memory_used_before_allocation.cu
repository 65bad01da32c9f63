// fault: Stream-ordered memory is used in a stream that is not ordered after its allocation.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    Stream first, second;
    Event done;
    int *values;
    cudaMallocAsync(&values, BYTES, first); // BUG
#ifdef FIXED
    cudaEventRecord(done, first);
    cudaStreamWaitEvent(second, done);
#endif
    fill<<<BLOCKS, THREADS, 0, second>>>(values, 7); // BUG
    print_result(ends_as(values, 7));
    cudaFree(values);
}
