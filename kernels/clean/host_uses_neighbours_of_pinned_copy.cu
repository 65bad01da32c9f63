// clean: During a download into the middle of a pinned block, the host uses the bytes on both sides, and
//   saves the source of an upload.
#include "streams.h"
#include <unistd.h>

int main() {
    const int edge = 100, middle = N - 2 * edge;
    const ssize_t edge_bytes = edge * sizeof(int);
    DeviceInts values(7), uploaded;
    PinnedInts host(1), input(3);
    int *after = host + edge + middle;
    Stream stream;
    FILE *file = tmpfile();
    CHECK(cudaMemcpyAsync(host + edge, values, middle * sizeof(int), cudaMemcpyDeviceToHost, stream));
    CHECK(cudaMemcpyAsync(uploaded, input, BYTES, cudaMemcpyHostToDevice, stream));
    std::fill_n(host.handle, edge, 2);
    REQUIRE(host_equal(after, edge, 1));
    REQUIRE(write(fileno(file), host, edge_bytes) == edge_bytes);
    REQUIRE(pread(fileno(file), after, edge_bytes, 0) == edge_bytes);
    REQUIRE(write(fileno(file), input, BYTES) == BYTES && host_equal(input, N, 3));
    REQUIRE(ends_as(uploaded, 3) && host_equal(host + edge, middle, 7) && host_equal(after, edge, 2));
    fclose(file);
    puts("result ok");
}
