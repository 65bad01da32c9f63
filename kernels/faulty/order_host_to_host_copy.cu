// fault: The host reads the destination of cudaMemcpyAsync at once, which is right only if the source is host
//   memory too.
// expect: warning[host-race]
#include "streams.h"

int main() {
#ifdef FIXED
    PinnedInts values(7);
#else
    DeviceInts values(7);
#endif
    PinnedInts result;
    Stream stream;
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDefault, stream); // BUG
    print_result(result[0] == 7 && result[N - 1] == 7);                // BUG
}
