// One line of each kind that cudaguard doctor tells apart. The comments name them for the tests.
#include <stdio.h> // directive

int calls; // outside

__host__ __device__ int twice(int value) {
    return 2 * value; // both
}

__global__ void store(int *values, int offset) { // heading
    int unused = offset * 7;                     // dead on the device
    // comment
    values[threadIdx.x] = twice(threadIdx.x) + offset; // device
}

__global__ void sum(const int *values, int total) {
    total = values[0] + values[1]; // by value
}

int main(int count, char **) {
    int *values; // declaration
    cudaMalloc(&values, 32 * sizeof(int));
    if (sizeof(int) == 1) {
        puts("never"); // dead on the host
    }
    store<<<1, 32>>>(values, twice(count)); // host
    return cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}
