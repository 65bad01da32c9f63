// clean: Scores are masked with -Inf before a softmax, and +Inf and NaN are stored as sentinels.
// options: values=1
#include "arrays.h"

const int N = 32;

__global__ void mask_future(float *scores) {
    if (threadIdx.x > blockIdx.x) scores[blockIdx.x * N + threadIdx.x] = -INFINITY;
}

__global__ void softmax(const float *scores, float *weights) {
    const float *row = scores + blockIdx.x * N;
    float sum = 0;
    for (int i = 0; i < N; i++) sum += expf(row[i]);
    weights[blockIdx.x * N + threadIdx.x] = expf(row[threadIdx.x]) / sum;
}

__global__ void mark_odd(float *values, float sentinel) { values[2 * threadIdx.x + 1] = sentinel; }

int main() {
    DeviceArray<float> scores(N * N, 1), weights(N * N), unreached(N, 1), missing(N, 1);
    mask_future<<<N, N>>>(scores.data);
    softmax<<<N, N>>>(scores.data, weights.data);
    mark_odd<<<1, N / 2>>>(unreached.data, INFINITY);
    mark_odd<<<1, N / 2>>>(missing.data, NAN);
    std::vector<float> result = weights.download();
    print_result(result[0] == 1 && result[1] == 0 && isinf(unreached.download()[1]) &&
                 isnan(missing.download()[1]));
}
