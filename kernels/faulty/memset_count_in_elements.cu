// fault: A cudaMemset's size is the number of ints, in a variable whose name says bytes.
// expect: warning[count-in-elements]
#include "arrays.h"

__global__ void count(int *bins, int bin_count) { atomicAdd(&bins[threadIdx.x % bin_count], 1); }

int main() {
    const int bin_count = 64;
    DeviceArray<int> bins(bin_count);
#ifdef FIXED
    size_t bytes = bin_count * sizeof(int);
#else
    size_t bytes = bin_count;
#endif
    cudaMemset(bins.data, 0, bytes); // BUG
    count<<<1, 256>>>(bins.data, bin_count);
    print_result(bins.holds_only(4));
}
