// large_grid_fault read|misaligned|assert|one BLOCKS: a fault while the GPU is full of warps.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum Fault { READ, MISALIGNED, ASSERT, ONE };

__global__ void gather(int *values, Fault fault, int far) {
    if (fault == ONE && blockIdx.x != 0) {
        for (int i = 0; i < 200000; i++) __nanosleep(1000);
        return;
    }
    assert(fault != ASSERT); // assert
    const int *from = fault == MISALIGNED ? (int *)((char *)values + 1) : values + far;
    *values = *(const volatile int *)from; // access
}

int main(int, char **argv) {
    const char *names[] = {"read", "misaligned", "assert", "one"};
    int fault = READ;
    while (fault < ONE && strcmp(argv[1], names[fault]) != 0) fault++;
    int *values;
    cudaMalloc(&values, sizeof *values);
    gather<<<atoi(argv[2]), 1024>>>(values, (Fault)fault, 1 << 26);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
