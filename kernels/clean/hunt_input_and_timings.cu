// clean: The program reads standard input, and prints timings that change with every setting.
// input: 200 5
// tool: hunt
#include "arrays.h"
#include <chrono>

__global__ void scale(int *values, int by) { values[threadIdx.x] *= by; }

int main() {
    int n, factor;
    REQUIRE(scanf("%d %d", &n, &factor) == 2);
    DeviceArray<int> values(n, 3);
    auto start = std::chrono::steady_clock::now();
    scale<<<1, n>>>(values.data, factor);
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    printf("scale: %.1f ms\n%.0f elements/s\n", spent.count() * 1e3, n / spent.count());
    print_result(values.holds_only(3 * factor));
}
