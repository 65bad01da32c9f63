// fault: Of 100 launches of one kernel, only the 37th faults.
// expect: error[kernel-fault]
// options: instrument=off
// says: launch 37 of
#include "check.h"

__global__ void store(int *values, int index, int value) {
    values[index] = value; // BUG-DEVICE
}

int main() {
    const int n = 1000;
    int *d_values;
    cudaMalloc(&d_values, n * sizeof(int));
    cudaMemset(d_values, 0, n * sizeof(int));
    for (int launch = 1; launch <= 100; launch++) {
#ifdef FIXED
        int index = 0;
#else
        int index = launch == 37 ? 2 * n : 0;
#endif
        store<<<1, 1>>>(d_values, index, launch); // BUG
    }
    print_result(all_equal(d_values, 1, 100));
    cudaFree(d_values);
}
