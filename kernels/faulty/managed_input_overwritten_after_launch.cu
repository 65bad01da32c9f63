// fault: The host refills a kernel's managed input straight after the launch.
// expect: warning[host-race]
// says: which reads it
// options: instrument=auto
#include "streams.h"

int main() {
    ManagedInts input(6);
    DeviceInts output;
    add_one<<<BLOCKS, THREADS>>>(input, output); // BUG
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
    for (int i = 0; i < N; i++) input[i] = 0; // BUG
    print_result(ends_as(output, 7));
}
