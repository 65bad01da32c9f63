// fault: The destination of an asynchronous download goes to a file before any wait.
// expect: warning[host-race]
// says: saved 262144
#include "streams.h"

int main() {
    DeviceInts values(7);
    PinnedInts result;
    Stream stream;
    FILE *file = tmpfile();
    cudaMemcpyAsync(result, values, BYTES, cudaMemcpyDeviceToHost, stream); // BUG
#ifdef FIXED
    cudaStreamSynchronize(stream);
#endif
    size_t saved = fwrite(result, sizeof(int), N, file); // BUG
    printf("saved %zu\n", saved);
    fclose(file);
    print_result(saved == N && host_equal(result, N, 7));
}
