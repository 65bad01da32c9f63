// fault: A kernel runs past one piece of the program's own pool, which cudaguard.h has declared.
// expect: error[out-of-bounds]
// options: instrument=off
// inside: error[out-of-bounds]
// says: "first", 400 B
#include "arrays.h"
#include <cudaguard.h>

__global__ void fill(int *values, int n) {
    if (threadIdx.x < n) values[threadIdx.x] = 1;
}

int main() {
    const int n = 100, stride = 128;
    DeviceArray<int> pool(2 * stride);
    int *pieces[] = {pool.data, pool.data + stride};
    for (int *piece : pieces) cudaguard_pool_take(piece, n * sizeof(int), (stride - n) * sizeof(int));
    cudaguard_name(pieces[0], "first");
#ifdef FIXED
    fill<<<1, stride>>>(pieces[0], n);
#else
    fill<<<1, stride>>>(pieces[0], n + 1); // BUG
#endif
    fill<<<1, stride>>>(pieces[1], n);
    print_result(all_equal(pieces[0], n, 1) && all_equal(pieces[1], n, 1));
    for (int *piece : pieces) cudaguard_pool_give_back(piece);
}
