// fault: An event is recorded after it was destroyed.
// expect: error[bad-handle]
// status: 66 signal
#include "check.h"

int main() {
    cudaEvent_t done;
    cudaEventCreate(&done);
#ifdef FIXED
    CHECK(cudaEventRecord(done));
    CHECK(cudaEventDestroy(done));
#else
    cudaEventDestroy(done); // BUG
    cudaEventRecord(done);  // BUG
#endif
    puts("result ok");
    return 0;
}
