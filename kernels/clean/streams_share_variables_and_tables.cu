// clean: Streams share variables and a table of pointers, in ways that need no order.
#include "streams.h"

#include <fcntl.h>
#include <unistd.h>

__constant__ int factor, factors[2];
__device__ int finished;
__managed__ int result, for_host;
__managed__ volatile int done;

__global__ void scale(int *values) { values[thread_index()] *= factor; }
__global__ void scale_by_slot(int *values, int slot) { values[thread_index()] *= factors[slot]; }
__global__ void count_finished() { atomicAdd(&finished, 1); }
__global__ void double_row(int **rows, int row) { rows[row][thread_index()] *= 2; }

__global__ void set_result() {
    for (long long start = clock64(); clock64() - start < 2000000;) continue;
    result = 1;
}

__global__ void publish_result() {
    result = 2;
    __threadfence_system();
    done = 1;
}

int main() {
    DeviceInts values[2] = {1, 1};
    Stream streams[2];
    int *both[] = {values[0], values[1]}, **rows, two = 2;
    CHECK(cudaMalloc(&rows, sizeof both));
    CHECK(cudaMemcpy(rows, both, sizeof both, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    scale<<<1, 1>>>(DeviceInts()); // Loads the kernels while nothing runs.

    for (int i = 0; i < 2; i++) {
        int own = 3 + i;
        CHECK(cudaMemcpyToSymbolAsync(factor, &two, sizeof two, 0, cudaMemcpyHostToDevice, streams[i]));
        scale<<<BLOCKS, THREADS, 0, streams[i]>>>(values[i]);
        CHECK(cudaMemcpyToSymbolAsync(factors, &own, sizeof own, i * sizeof own, cudaMemcpyHostToDevice,
                                      streams[i]));
        scale_by_slot<<<BLOCKS, THREADS, 0, streams[i]>>>(values[i], i);
        double_row<<<BLOCKS, THREADS, 0, streams[i]>>>(rows, i);
        count_finished<<<1, 1, 0, streams[i]>>>();
    }
    bool ok = ends_as(values[0], 12) && ends_as(values[1], 16);

    // The host's variable shares a page with the kernel's.
    int zeros = open("/dev/zero", O_RDONLY);
    set_result<<<1, 1>>>();
    ok &= read(zeros, &for_host, sizeof for_host) == sizeof for_host;
    CHECK(cudaDeviceSynchronize());
    set_result<<<1, 1>>>();
    for_host++;
    CHECK(cudaDeviceSynchronize());

    publish_result<<<1, 1>>>();
    while (!done) continue;
    print_result(ok && result == 2 && for_host == 1);
    cudaFree(rows);
}
