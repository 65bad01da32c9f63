// fault: A counter on the device decides which of many equal launches stores far past its block.
// expect: error[kernel-fault]
// options: instrument=off,budget=0
// says: launch 300 of advance made
#include "streams.h"
#include "twins/choose.h"

__device__ int steps;

__global__ void advance(int *values) {
    values[++steps == CHOOSE(300, -1) ? 1L << 36 : 0] = 1; // BUG-DEVICE
}

int main() {
    DeviceInts values;
    for (int step = 0; step < 600; step++) advance<<<1, 1>>>(values); // BUG
    print_result(cudaDeviceSynchronize() == cudaSuccess);
}
