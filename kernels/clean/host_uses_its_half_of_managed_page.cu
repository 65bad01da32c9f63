// clean: While a kernel fills the start of a managed page, the host reads, writes and saves the rest.
#include "streams.h"
#include <unistd.h>

int main() {
    ManagedInts values(1);
    int *own = values + THREADS;
    const ssize_t own_bytes = THREADS * sizeof(int);
    FILE *file = tmpfile();

    fill<<<1, THREADS>>>(values, 7);
    REQUIRE(host_equal(own, THREADS, 1));
    CHECK(cudaDeviceSynchronize());

    fill<<<1, THREADS>>>(values, 8);
    std::fill_n(own, THREADS, 2);
    CHECK(cudaDeviceSynchronize());

    fill<<<1, THREADS>>>(values, 9);
    REQUIRE(write(fileno(file), own, own_bytes) == own_bytes);
    CHECK(cudaDeviceSynchronize());

    fill<<<1, THREADS>>>(values, 10);
    REQUIRE(pread(fileno(file), own + THREADS, own_bytes, 0) == own_bytes);
    CHECK(cudaDeviceSynchronize());

    REQUIRE(host_equal(values, THREADS, 10) && host_equal(own, 2 * THREADS, 2));
    fclose(file);
    puts("result ok");
}
