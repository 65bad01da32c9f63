// What a program may do when an allocation fails for want of a GPU. The argument chooses.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *block;

static void ignores() {
    cudaMalloc(&block, 64); // ignored
    puts("went on");
}

static void tests_result() {
    if (cudaMalloc(&block, 64) != cudaSuccess) puts("using the CPU");
}

static void reads_last_error() {
    cudaMalloc(&block, 64);
    if (cudaGetLastError() != cudaSuccess) puts("using the CPU");
}

static void counts_devices() {
    int count = 0;
    cudaGetDeviceCount(&count);
    if (count == 0) puts("using the CPU");
}

static void gives_up() {
    if (cudaMalloc(&block, 64) != cudaSuccess) exit(1); // fatal
}

static void prints_statuses() {
    int returned = cudaMalloc(&block, 64);
    int peeked = cudaPeekAtLastError();
    int taken = cudaGetLastError();
    printf("%d %d %d %d\n", returned, peeked, taken, cudaGetLastError());
}

#define RUN_IF_CHOSEN(behaviour)                                                                             \
    if (strcmp(arguments[count - 1], #behaviour) == 0) behaviour()

int main(int count, char **arguments) {
    RUN_IF_CHOSEN(ignores);
    RUN_IF_CHOSEN(tests_result);
    RUN_IF_CHOSEN(reads_last_error);
    RUN_IF_CHOSEN(counts_devices);
    RUN_IF_CHOSEN(gives_up);
    RUN_IF_CHOSEN(prints_statuses);
}
