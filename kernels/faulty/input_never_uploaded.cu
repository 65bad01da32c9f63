// fault: One of a kernel's two inputs is allocated but never uploaded.
// expect: warning[uninitialized-read]
// options: instrument=all
#include "arrays.h"

__global__ void add(const float *a, const float *b, float *sum) {
    sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; // BUG-DEVICE
}

int main() {
    const int n = 250;
    DeviceArray<float> a(n, 1), b(n), sum(n);
#ifdef FIXED
    b.upload(std::vector<float>(n, 2));
#endif
    add<<<1, n>>>(a.data, b.data, sum.data); // BUG
    print_result(sum.holds_only(3));
}
