// fault: The result is copied back from a spare buffer that no kernel was given.
// expect: warning[never-written]
#include "arrays.h"

__global__ void square(const int *in, int *out) { out[threadIdx.x] = in[threadIdx.x] * in[threadIdx.x]; }

int main() {
    const int n = 250;
    DeviceArray<int> in(n, 3), out(n), spare(n);
    std::vector<int> squares(n);
    square<<<1, n>>>(in.data, out.data);
#ifdef FIXED
    CHECK(cudaMemcpy(squares.data(), out.data, n * sizeof(int), cudaMemcpyDeviceToHost));
#else
    CHECK(cudaMemcpy(squares.data(), spare.data, n * sizeof(int), cudaMemcpyDeviceToHost)); // BUG
#endif
    print_result(squares == std::vector<int>(n, 9));
}
