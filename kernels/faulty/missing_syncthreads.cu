// fault: Threads read a shared tile before slower warps have written their part of it.
// expect: warning[stale-shared-memory]
// options: instrument=off
// says: launch 1 of reverse
// options: checks=bounds
// tool: hunt
#include "arrays.h"

const int N = 256;

__global__ void reverse(float *values) {
    __shared__ float tile[N];
    int t = threadIdx.x;
    float value = values[t];
    if (t >= N / 2) __nanosleep(100000); // stands for uneven work
    tile[t] = value;
#ifdef FIXED
    __syncthreads();
#endif
    values[t] = tile[N - 1 - t];
}

int main() {
    std::vector<float> rising(N);
    for (int i = 0; i < N; i++) rising[i] = i + 1;
    DeviceArray<float> values(rising);
    reverse<<<1, N>>>(values.data); // BUG
    print_result(values.download() == std::vector<float>(rising.rbegin(), rising.rend()));
}
