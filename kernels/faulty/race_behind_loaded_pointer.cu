// fault: Other streams use a block that a kernel reaches through a table of pointers.
// expect: warning[stream-race]
// says: of fill_rows, which writes it
// says: of add_rows reads
#include "streams.h"

__global__ void fill_rows(int **rows, int row, int value) { rows[row][thread_index()] = value; }
__global__ void add_rows(int **rows, int *sums) {
    sums[thread_index()] = rows[0][thread_index()] + rows[1][thread_index()];
}

void wait_if_fixed([[maybe_unused]] cudaStream_t stream) {
#ifdef FIXED
    CHECK(cudaStreamSynchronize(stream));
#endif
}

int main() {
    DeviceInts first, second, copied, sums;
    Stream work, other;
    int *both[] = {first, second}, **rows;
    CHECK(cudaMalloc(&rows, sizeof both));
    CHECK(cudaMemcpy(rows, both, sizeof both, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());

    fill_rows<<<BLOCKS, THREADS, 0, work>>>(rows, 0, 3);
    wait_if_fixed(work);
    CHECK(cudaMemcpyAsync(copied, first, BYTES, cudaMemcpyDeviceToDevice, other)); // BUG
    CHECK(cudaDeviceSynchronize());

    fill_rows<<<BLOCKS, THREADS, 0, work>>>(rows, 1, 4);
    wait_if_fixed(work);
    add_rows<<<BLOCKS, THREADS, 0, other>>>(rows, sums);
    print_result(ends_as(copied, 3) && ends_as(sums, 7));
    cudaFree(rows);
}
