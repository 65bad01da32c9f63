// clean: A list appended to with atomicAdd has another order in each run, and a later kernel works on it.
// tool: hunt
#include "arrays.h"
#include <algorithm>

__global__ void keep_multiples(int of, int *list, int *count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % of == 0) list[atomicAdd(count, 1)] = i;
}

__global__ void divide(int *list, const int *count, int by) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < *count) list[i] /= by;
}

int main() {
    const int n = 1 << 16, step = 8;
    DeviceArray<int> list(n), count(1, 0);
    keep_multiples<<<n / 128, 128>>>(step, list.data, count.data);
    divide<<<n / 128, 128>>>(list.data, count.data, step);
    std::vector<int> kept = list.download();
    kept.resize(count.download()[0]);
    std::sort(kept.begin(), kept.end());
    bool ok = kept.size() == n / step;
    for (int i = 0; ok && i < n / step; i++) ok = kept[i] == i;
    print_result(ok);
}
