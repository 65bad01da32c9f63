// fault: A loop clears, counts and copies without waiting, and only its 37th launch faults.
// expect: error[kernel-fault]
// options: instrument=off
// says: launch 37 of
#include "check.h"

__global__ void count_one(int *counts, int index) {
    counts[index] += 1; // BUG-DEVICE
}

int main() {
    const int n = 1000, rounds = 100;
    int *d_counts, *d_history;
    cudaMalloc(&d_counts, n * sizeof(int));
    cudaMalloc(&d_history, rounds * sizeof(int));
    for (int round = 1; round <= rounds; round++) {
#ifdef FIXED
        int index = 0;
#else
        int index = round == 37 ? 2 * n : 0;
#endif
        cudaMemsetAsync(d_counts, 0, n * sizeof(int));
        count_one<<<1, 1>>>(d_counts, index); // BUG
        cudaMemcpyAsync(d_history + round - 1, d_counts, sizeof(int), cudaMemcpyDeviceToDevice);
    }
    print_result(all_equal(d_history, rounds, 1));
    cudaFree(d_history);
    cudaFree(d_counts);
}
