// fault: Stream-ordered memory is freed in a stream that is not ordered after its last use.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts sums;
    Stream first, second;
    Event done;
    int *values;
    cudaMallocAsync(&values, BYTES, first);
    fill<<<BLOCKS, THREADS, 0, first>>>(values, 7);
    cudaStreamSynchronize(first);
    add_one<<<BLOCKS, THREADS, 0, second>>>(values, sums); // BUG
#ifdef FIXED
    cudaEventRecord(done, second);
    cudaStreamWaitEvent(first, done);
#endif
    cudaFreeAsync(values, first); // BUG
    print_result(ends_as(sums, 8));
}
