// clean: Two kernels and a download read one buffer at once, and one kernel's pointer to it is not const.
#include "streams.h"

__global__ void negate(int *from, int *to) { to[thread_index()] = -from[thread_index()]; }

int main() {
    DeviceInts input(7), sums, negatives;
    PinnedInts copy;
    Stream first, second, third;
    negate<<<BLOCKS, THREADS, 0, first>>>(input, negatives);
    add_one<<<BLOCKS, THREADS, 0, second>>>(input, sums);
    CHECK(cudaMemcpyAsync(copy, input, BYTES, cudaMemcpyDeviceToHost, third));
    REQUIRE(ends_as(sums, 8) && ends_as(negatives, -7) && host_equal(copy, N, 7));
    puts("result ok");
}
