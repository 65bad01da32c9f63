// fault: The host reads a download before waiting, on a line whose words could be those of a polling loop.
// expect: warning[host-race]
#include "streams.h"

int main() {
    DeviceInts values(12);
    PinnedInts masses;
    cudaMemcpyAsync(masses, values, BYTES, cudaMemcpyDeviceToHost); // BUG
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
    int atomic_mass = masses[6]; /* while it is volatile */ // BUG
    print_result(atomic_mass == 12);
}
