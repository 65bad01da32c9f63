// fault: Two blocking streams do not wait for each other, unless something in the legacy stream comes
//   between.
// expect: warning[stream-race]
#include "streams.h"

int main() {
    DeviceInts values, sums;
    DeviceInts unrelated;
    Stream first(cudaStreamDefault), second(cudaStreamDefault);
    fill<<<BLOCKS, THREADS, 0, first>>>(values, 7); // BUG
#ifdef FIXED
    cudaMemsetAsync(unrelated, 0, BYTES, cudaStreamLegacy);
#endif
    add_one<<<BLOCKS, THREADS, 0, second>>>(values, sums); // BUG
    print_result(ends_as(sums, 8));
}
