// fault: The second copy of a batch runs past its destination.
// expect: error[bad-size]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    void *to[] = {d_values, d_values + N / 2};
    const void *from[] = {values.data(), values.data()};
#ifdef FIXED
    size_t sizes[] = {BYTES / 2, BYTES / 2};
#else
    size_t sizes[] = {BYTES / 2, BYTES}; // BUG
#endif
    cudaMemcpyAttributes attributes = {};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    size_t first = 0;
    cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, stream); // BUG
    cudaStreamSynchronize(stream);
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
