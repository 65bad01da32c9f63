// fault: Kernels make NaN from finite numbers, and it is copied back, at once or after other kernels.
// expect: warning[not-finite]
// says: launch 1 of average makes NaN from finite numbers, and stores it in element 7 of
// says: of deviation makes NaN
// says: of normalize makes NaN
// says: of sum_of_logs makes NaN
#include "arrays.h"

#include <math.h>

#ifdef FIXED
const float FLOOR = 1;
#else
const float FLOOR = 0;
#endif

const int N = 64;

__global__ void average(const float *counts, float *out) {
    float count = fmaxf(counts[threadIdx.x], FLOOR);
    out[threadIdx.x] = 4 * count / count; // BUG-DEVICE
}

__global__ void twice(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

__global__ void deviation(const float *counts, double *out) {
    out[threadIdx.x] = sqrt(counts[threadIdx.x] + FLOOR - 0.5);
}

__global__ void normalize(const float *counts, float2 *out) {
    float x = counts[threadIdx.x] + FLOOR, scale = rsqrtf(x * x);
    out[threadIdx.x] = make_float2(1, x * scale);
}

__global__ void sum_of_logs(const float *counts, float *sum) {
    float share = counts[threadIdx.x] + FLOOR;
    atomicAdd(sum, share * __log2f(share));
}

// None of these is a fault: NaN that stays on the device, that came from the host, or that the code spells
// out.
__global__ void in_scratch(const float *counts, float *scratch) {
    scratch[threadIdx.x] = 0 / counts[threadIdx.x];
}
__global__ void mark_empty(const float *counts, float *out) {
    float count = counts[threadIdx.x];
    out[threadIdx.x] = count > 0 ? 1 / count : NAN;
}
__global__ void scale_by(const float *counts, float factor, float *out) {
    out[threadIdx.x] = factor * counts[threadIdx.x];
}

template <typename T> bool has_no_nan(const DeviceArray<T> &array) {
    for (T value : array.download())
        if (isnan(value)) return false;
    return true;
}

int main() {
    std::vector<float> sizes(N, 3);
    sizes[7] = 0;
    DeviceArray<float> counts(sizes), means(N), doubled(N), pairs(2 * N), sum(1, 0), scratch(N),
        missing(N, NAN), marked(N);
    DeviceArray<double> wide(N);

    average<<<1, N>>>(counts.data, means.data);
    twice<<<1, N>>>(means.data, doubled.data);
    deviation<<<1, N>>>(counts.data, wide.data);
    normalize<<<1, N>>>(counts.data, (float2 *)pairs.data);
    sum_of_logs<<<1, N>>>(counts.data, sum.data);
    bool ok = has_no_nan(doubled);
    ok &= has_no_nan(wide);
    ok &= has_no_nan(pairs);
    ok &= has_no_nan(sum);

    in_scratch<<<1, N>>>(counts.data, scratch.data);
    twice<<<1, N>>>(missing.data, marked.data);
    ok &= !has_no_nan(marked);
    mark_empty<<<1, N>>>(counts.data, marked.data);
    ok &= !has_no_nan(marked);
    scale_by<<<1, N>>>(counts.data, NAN, marked.data);
    print_result(ok && !has_no_nan(marked));
}
