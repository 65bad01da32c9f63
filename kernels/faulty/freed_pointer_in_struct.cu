// fault: A struct passed by value still holds a buffer that was freed and replaced.
// expect: error[kernel-fault]
// options: instrument=off
// inside: error[use-after-free]
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

struct Span {
    int *data;
    int size;
};

__global__ void fill_span(Span span, int value) {
    if (threadIdx.x < span.size) span.data[threadIdx.x] = value; // BUG-DEVICE
}

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
    Span span = {d_values, N};
    cudaFree(d_values); // BUG
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    span.data = d_values;
#endif
    fill_span<<<1, N>>>(span, 7); // BUG
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
