// fault: An exponential overflows, in a program that has already stored +Inf and -Inf on purpose.
// expect: warning[not-finite]
// says: launch 3 of exponentiate
// says: 1 Inf
// says: index 9
// options: values=1
#include "arrays.h"

__global__ void set_first(float *values, float value) { values[0] = value; }

__global__ void mask_tail(float *scores) {
    if (threadIdx.x >= 32) scores[threadIdx.x] = -INFINITY;
}

__global__ void exponentiate(const float *scores, float largest, float *weights) {
#ifdef FIXED
    weights[threadIdx.x] = expf(scores[threadIdx.x] - largest);
#else
    weights[threadIdx.x] = expf(scores[threadIdx.x]);
#endif
}

int main() {
    const int n = 64;
    std::vector<float> logits(n, 1);
    logits[9] = 100;
    DeviceArray<float> bounds(n, 1), scores(logits), weights(n);
    set_first<<<1, 1>>>(bounds.data, INFINITY);
    mask_tail<<<1, n>>>(scores.data);
    exponentiate<<<1, n>>>(scores.data, logits[9], weights.data); // BUG
    print_result(weights.download()[9] == 1);
}
