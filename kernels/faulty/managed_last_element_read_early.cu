// fault: The host reads the last element of a managed array without waiting for the kernel.
// expect: warning[host-race]
#include "streams.h"

int main() {
    ManagedInts values;
    fill<<<BLOCKS, THREADS>>>(values, 7); // BUG
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
    print_result(values[N - 1] == 7); // BUG
}
