// fault: The host overruns a pinned block that ends in the middle of a page, and no kernel is ever given it.
// expect: error[out-of-bounds]
// says: the host wrote 4 B outside
#include "arrays.h"

int main() {
    const int n = 100;
    int *staging;
    DeviceArray<int> values(n);
    cudaMallocHost(&staging, n * sizeof(int)); // BUG
#ifdef FIXED
    for (int i = 0; i < n; i++) staging[i] = 1;
#else
    for (int i = 0; i <= n; i++) staging[i] = 1;
#endif
    cudaMemcpy(values.data, staging, n * sizeof(int), cudaMemcpyHostToDevice);
    cudaFreeHost(staging);
    print_result(values.holds_only(1));
}
