// fault: Module variables are changed while kernels in another stream may still be using them.
// expect: warning[stream-race]
// says: writes factor in stream 0
// says: writes settings in
// says: reads total in
#include "streams.h"

struct Settings {
    int offset, unused[15];
};

__constant__ int factor;
__constant__ Settings settings;
__device__ int total;

__device__ __noinline__ int current_offset() { return settings.offset; }

__global__ void scale(int *values) { values[thread_index()] *= factor; }
__global__ void shift(int *values) { values[thread_index()] += current_offset(); }
__global__ void set_total(int value) { total = value; }
__global__ void spread_total(int *values) { values[thread_index()] = total; }

void wait_if_fixed([[maybe_unused]] cudaStream_t stream) {
#ifdef FIXED
    CHECK(cudaStreamSynchronize(stream));
#endif
}

int main() {
    DeviceInts values(1), totals;
    Stream work, other;
    int two = 2, three = 3;
    CHECK(cudaMemcpyToSymbol(factor, &two, sizeof two));
    CHECK(cudaDeviceSynchronize());
    scale<<<BLOCKS, THREADS, 0, work>>>(values);
    wait_if_fixed(work);
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three)); // BUG
    CHECK(cudaDeviceSynchronize());

    for (int step = 0; step < 40; step++) {
        Settings next = {step % 2};
        if (step < 39) CHECK(cudaStreamSynchronize(work));
        wait_if_fixed(work);
        CHECK(cudaMemcpyToSymbolAsync(settings, &next, sizeof next, 0, cudaMemcpyHostToDevice, other));
        CHECK(cudaStreamSynchronize(other));
        shift<<<BLOCKS, THREADS, 0, work>>>(values);
    }
    CHECK(cudaDeviceSynchronize());

    set_total<<<1, 1, 0, other>>>(5);
    wait_if_fixed(other);
    spread_total<<<BLOCKS, THREADS, 0, work>>>(totals);
    print_result(ends_as(values, 22) && ends_as(totals, 5));
}
