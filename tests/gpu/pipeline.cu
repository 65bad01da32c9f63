// Three launches to record. Its argument names one thing to do differently.
#include "arrays.h"
#include <signal.h>
#include <string>

const int N = 1 << 16;
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// A struct hides its contents from a recording, so changing this one shows only in the output.
struct Nudge {
    float by;
};

__global__ void scale(const float *in, float factor, float *out) { out[INDEX] = factor * in[INDEX]; }
__global__ void nudge_one(float *values, Nudge nudge) { values[INDEX] += INDEX == 777 ? nudge.by : 1; }
__global__ void square(const float *in, float *out) { out[INDEX] = in[INDEX] * in[INDEX]; }
__global__ void look_at(const float *) {}

int main(int argc, char **argv) {
    std::string change = argc > 1 ? argv[1] : "";
    DeviceArray<char> displacement(change == "addresses" ? 300 << 20 : 1);
    std::vector<float> samples(N, 1.5f);
    if (change == "input") samples[N / 3] = 1.25f;
    DeviceArray<float> in(samples), scaled(N), squares(N);
    printf("input at %p\n", in.data);

    scale<<<N / 256, 256>>>(in.data, change == "scalar" ? 3 : 2, scaled.data);
    if (change == "inserted") look_at<<<1, 1>>>(scaled.data);
    nudge_one<<<N / 256, 256>>>(scaled.data, {change == "slightly"  ? 1.001f
                                              : change == "greatly" ? 1e4f
                                                                    : 1});
    if (change == "crash") raise(SIGKILL);
    int threads = change == "configuration" ? 128 : 256;
    square<<<N / threads, threads>>>(scaled.data, squares.data);
    printf("first square %g\n", squares.download()[0]);
}
