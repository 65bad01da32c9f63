// fault: With the budget spent, launch 137 of a kernel that is named like a library's reads far too far.
// expect: error[kernel-fault]
// options: budget=0,instrument=off
// says: launch 137 of cutlass_gather made
#include "streams.h"

__global__ void cutlass_gather(const int *from, long index, int *to) {
    *to = from[index]; // BUG-DEVICE
}

int main() {
    DeviceInts from, to;
    Stream stream;
    for (int launch = 1; launch <= 200; launch++) {
        long index = 0;
#ifndef FIXED
        if (launch == 137) index = 64L * N;
#endif
        if (launch == 100) CHECK(cudaMemsetAsync(to, 0, BYTES, stream)); // The driver uses a kernel for this.
        cutlass_gather<<<1, 1, 0, stream>>>(from, index, to);            // BUG
    }
    print_result(cudaDeviceSynchronize() == cudaSuccess);
}
