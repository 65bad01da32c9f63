// fault: Two streams run far behind the host, and only the 74th launch faults.
// expect: error[kernel-fault]
// options: instrument=off
// says: launch 74 of store made
#include "streams.h"
#include "timer.h"

__global__ void store(int *values, long index) {
    work_for_ms(1);
    values[index] = 1; // BUG-DEVICE
}

int main() {
    DeviceInts left, right;
    Stream first, second;
    for (int step = 1; step <= 50; step++) {
        long index = 0;
#ifndef FIXED
        if (step == 37) index = 64L * N;
#endif
        fill<<<1, 1, 0, first>>>(left, step);
        store<<<1, 1, 0, second>>>(right, index); // BUG
    }
    print_result(cudaDeviceSynchronize() == cudaSuccess);
}
